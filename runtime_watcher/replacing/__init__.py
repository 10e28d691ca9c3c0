"""Replaces the command by a new generation, and loses no request. See docs/replacing.md."""
