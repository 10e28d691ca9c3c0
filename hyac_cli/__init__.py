"""The `hyac` command. It speaks only HTTP."""
