"""Find repros and read their headers."""
