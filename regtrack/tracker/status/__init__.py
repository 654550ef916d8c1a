"""`regtrack status` and `export`: the standing of every repro, in each format."""
