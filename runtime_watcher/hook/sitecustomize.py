"""Attaches this Python process to its supervisor, then runs the program's own sitecustomize.

Any Python 3 under the command runs this file, so it keeps to syntax that all of them can parse.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _is_main_interpreter() -> bool:
    """A subinterpreter runs this file too, and aborts the process if it ends with a thread."""
    try:
        # Never succeeds. Only the main interpreter gets as far as asking the system.
        _signal.signal(_signal.SIGKILL, _signal.SIG_DFL)
    except (OSError, ValueError) as error:
        return isinstance(error, OSError)
    return True


def _attach() -> None:
    # The supervisor's copy of the package, whatever this virtual environment has: both ends of the
    # socket are then one release. Its neighbours stay out of reach.
    sys.path.insert(0, os.path.dirname(os.path.dirname(_FOLDER)))
    try:
        import runtime_watcher  # noqa: F401
    finally:
        del sys.path[0]
    from runtime_watcher.agent.core import attach_to_supervisor

    attach_to_supervisor()


def _run_the_shadowed_module() -> None:
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    # Compiling the agent anew in every process would cost several times what loading it does.
    # The program's setting is about the program's files, and is back before any is imported.
    _no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        if sys.version_info < (3, 9):  # noqa: UP036
            sys.stderr.write("hyac-watch: this Python is older than 3.9 and follows no changes\n")
        elif _is_main_interpreter():
            _attach()
    finally:
        sys.dont_write_bytecode = _no_bytecode
        _run_the_shadowed_module()
