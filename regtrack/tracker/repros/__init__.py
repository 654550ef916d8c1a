"""`regtrack list`, `show`, `log`, `new` and `forget`."""
