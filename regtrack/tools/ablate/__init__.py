"""`regtrack ablate`: the lowest layer of the compiler at which a bug shows."""
