"""Attaches this Python process to its supervisor, then runs the program's own sitecustomize.

Any Python under the command runs this file, 2.7 included, so it has no annotation or function.
"""

import os
import sys

if __name__ == "sitecustomize":
    _folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
    # Compiling the agent anew in every process would cost several times what loading it does.
    # The program's setting is about the program's files, and is back before any is imported.
    _no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        if sys.version_info >= (3, 9):  # noqa: UP036
            # The supervisor's copy of the package, whatever this virtual environment has: both ends
            # of the socket are then one release. Its neighbours stay out of reach.
            sys.path.insert(0, os.path.dirname(os.path.dirname(_folder)))
            try:
                import runtime_watcher  # noqa: F401
            finally:
                del sys.path[0]
            from runtime_watcher.agent.core import attach_to_supervisor

            attach_to_supervisor()
    finally:
        sys.dont_write_bytecode = _no_bytecode
        _this = sys.modules.pop("sitecustomize")
        try:
            __import__("sitecustomize")
        except ImportError as error:
            # Python 2 has the name only at the end of its message.
            if getattr(error, "name", str(error).rpartition(" ")[2]) != "sitecustomize":
                raise
        finally:
            sys.modules.setdefault("sitecustomize", _this)
