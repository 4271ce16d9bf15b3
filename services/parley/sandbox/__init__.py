"""A whole group on one machine, for the demo, the benchmarks and the fault runs."""
