"""The folder that the supervisor puts on PYTHONPATH. Nothing else in it may shadow a module."""
