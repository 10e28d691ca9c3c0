"""What the server and the watcher agree on. Readers ignore fields that they do not know."""

VERSION = 1


class ProtocolError(Exception):
    """A message or document is malformed. The text never holds a value."""
