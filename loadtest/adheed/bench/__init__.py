"""Benchmarks, against the stack that a platform would otherwise build."""
