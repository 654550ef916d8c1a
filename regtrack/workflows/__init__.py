"""Each command's work, as a short list of named steps."""
