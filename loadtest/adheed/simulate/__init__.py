"""Simulated viewers, as video."""
