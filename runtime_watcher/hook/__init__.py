"""The folder that the supervisor puts on PYTHONPATH. It holds nothing that could shadow a module."""
