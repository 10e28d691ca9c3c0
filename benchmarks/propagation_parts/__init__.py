"""The parts of benchmarks/propagation.py."""
