"""`regtrack builds` and `db`."""
