"""A user's script as a tree whose values can be recorded, and the check that it makes."""
