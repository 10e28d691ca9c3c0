"""Finding the applications that have a key, and the instances that read it."""
