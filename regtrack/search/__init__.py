"""Pure search over outcomes; no I/O."""
