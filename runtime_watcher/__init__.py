"""Keeps the environment of a running program in step with Hyac Env."""
