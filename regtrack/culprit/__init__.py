"""From two builds down to a commit or a function."""
