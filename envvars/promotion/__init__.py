"""Comparing stages, and promoting differences from one to another."""
