"""A whole bisection: bounds, real trials for the pure search, stages and the result."""
