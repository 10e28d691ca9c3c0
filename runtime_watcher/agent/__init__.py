"""The part that lives inside the application's processes.

It is loaded before the program's first line, so it uses only what the interpreter has loaded by
then and a few C modules: `_thread`, `_socket`, `_ctypes` and `marshal`. Their friendly wrappers
would add 30 ms to every start, and `threading` or `socket`, once imported, hang a preloaded
application that calls gevent's `patch_all()`. `typing` is left out for its cost alone.
"""
