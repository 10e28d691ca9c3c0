"""Copying in the applications of an existing Hyac installation."""
