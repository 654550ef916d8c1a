"""`regtrack bisect`: where along a row of builds a bug, or a number, changed."""
