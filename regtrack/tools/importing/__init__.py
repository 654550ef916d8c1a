"""`regtrack import`: from a report's text to a repro. The text is never run here."""
