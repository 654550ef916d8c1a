"""Whose problem each of 25 data-dependent errors is, and how many an edit cures."""
