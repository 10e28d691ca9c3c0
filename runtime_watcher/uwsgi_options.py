"""uWSGI forks behind Python's back unless it is told not to, and takes options from variables."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence

# Without the first, a worker never attaches. Before uWSGI 2.0.27, without the second, the agent's
# thread would run only during a request.
_OPTIONS = {"UWSGI_PY_CALL_UWSGI_FORK_HOOKS": "1", "UWSGI_ENABLE_THREADS": "1"}


def with_uwsgi_options(container: Mapping[str, str], command: Sequence[str]) -> Mapping[str, str]:
    """Only where uWSGI may run: the command names it, or a script could find it."""
    named = any("uwsgi" in word for word in command)
    if named or shutil.which("uwsgi", path=container.get("PATH")):
        return {**_OPTIONS, **container}
    return container
