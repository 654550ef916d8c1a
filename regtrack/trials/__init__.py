"""Getting a trial: find the build, decide on trust, reuse or run it, and store it."""
