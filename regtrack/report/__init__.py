"""Views of the status and of each command's result."""
