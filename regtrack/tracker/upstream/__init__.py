"""GitHub and git."""
