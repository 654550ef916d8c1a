"""Runs inside a build's interpreter (Python 3.8 or later): standard library and torch only."""
