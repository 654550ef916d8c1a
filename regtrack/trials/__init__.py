"""Schedule, supervise and classify trials."""
