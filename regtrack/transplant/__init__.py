"""Comparing and moving pieces of torch's source. No processes, network or SQL."""
