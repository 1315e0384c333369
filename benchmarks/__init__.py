"""Benchmarks, and the pipelines that a user would otherwise write. The tests use those as independent oracles."""
