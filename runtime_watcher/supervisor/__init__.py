"""The watcher's own process: one event loop, with threads only for blocking connections."""
