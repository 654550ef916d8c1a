"""Rewrites that make a script smaller or plainer. They run nothing."""
