"""Errors, files, text, settings and progress."""
