"""Edits to a user's source that keep one graph. Only `search` runs anything."""
