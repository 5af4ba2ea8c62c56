"""Seeded, invented card traffic with planted fraud, for the demo, the tests and the benchmarks."""
