"""What each command answers, as it is stored and as --json prints it."""
