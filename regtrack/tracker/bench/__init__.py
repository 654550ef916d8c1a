"""The parts that commands share, and the way from a user's words to repros and builds."""
