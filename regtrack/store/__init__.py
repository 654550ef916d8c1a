"""SQLAlchemy models and queries."""
