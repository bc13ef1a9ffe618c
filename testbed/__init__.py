"""Stand-ins and simulations that the tests and the benchmarks share."""
