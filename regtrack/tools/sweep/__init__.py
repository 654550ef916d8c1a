"""`regtrack sweep`: sort a backlog of issues, and draft the next step for each."""
