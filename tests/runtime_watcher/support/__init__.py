"""What the watcher's tests share."""
