"""The id that a request's log lines and audit entries share. Importable before the models are."""

from contextvars import ContextVar

REQUEST_ID: ContextVar[str] = ContextVar("request_id", default="")
