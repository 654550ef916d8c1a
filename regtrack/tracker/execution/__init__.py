"""Executors turn trial specs into trials. They know nothing of SQL."""
