"""The one status model that `status` and `export` show: repros against builds."""
