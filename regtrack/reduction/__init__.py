"""Making a script smaller. No processes, network or SQL: trials come through a callback."""
