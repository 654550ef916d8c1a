"""`regtrack triage`: every other step in turn, within one budget, and then the comment."""
