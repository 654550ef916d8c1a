"""Plain data, and the rules that turn trials into verdicts."""
