"""`regtrack doctor`: whether this machine and its GPU can do regtrack's work."""
