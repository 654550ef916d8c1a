"""From an issue, a saved text or a script to a repro file. Nothing here runs imported code."""
