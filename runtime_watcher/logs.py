"""The supervisor's log: lines on stderr, because stdout is the command's."""

from __future__ import annotations

import logging


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return f"hyac-watch: {level}{record.getMessage()}"


def log_to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("runtime_watcher")
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(level)
