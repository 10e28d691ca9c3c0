"""Importing and exporting variables as files."""
