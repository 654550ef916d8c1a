"""What a trial records. Nothing here decides an outcome: the rules for that are in `model`."""
