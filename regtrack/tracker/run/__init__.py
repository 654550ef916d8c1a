"""`regtrack run` and `exec`: scripts and commands on builds."""
