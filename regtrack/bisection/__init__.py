"""Real trials behind the pure search: builds, then dependencies and commits."""
