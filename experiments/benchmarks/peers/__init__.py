"""These scripts fit the same models in other libraries, for the benchmarks to time."""
