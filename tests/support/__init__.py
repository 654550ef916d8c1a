"""Stand-in wheels, loopback servers and other parts that tests and benchmarks set up."""
