"""Build names and order, indexes, and cached environments."""
