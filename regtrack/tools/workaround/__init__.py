"""`regtrack workaround`: changes that avoid a bug and keep the compiler on."""
