"""`regtrack reduce`: the smallest readable script with the same bug."""
