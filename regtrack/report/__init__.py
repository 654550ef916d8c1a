"""One status model, and the views of it."""
