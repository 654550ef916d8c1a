"""`regtrack fixes`: what each fix does, and making and exporting fixes."""
