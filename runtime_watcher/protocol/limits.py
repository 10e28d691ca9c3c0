"""Which keys and values can exist, and which keys a container must opt in to."""

from __future__ import annotations

import re

MAX_KEY_LENGTH = 255
# Linux cannot start a program that has a 128 KiB variable.
MAX_VALUE_BYTES = 64 * 1024
MAX_VARIABLES = 2000
MAX_TOTAL_BYTES = 1024 * 1024
MAX_REQUEST_BYTES = 2 * 1024 * 1024

RESERVED_PREFIX = "HYAC_"
KEY_PATTERN = "[A-Za-z_][A-Za-z0-9_.-]*"
_KEY = re.compile(KEY_PATTERN)

_LOADER_PREFIXES = ("LD_", "DYLD_", "BASH_FUNC_", "GIT_CONFIG", "COR_PROFILER", "CORECLR_")
# ENV is left out: only interactive shells read it, and many applications name their stage with it.
_LOADER_KEYS = frozenset(
    """
    PATH GCONV_PATH GLIBC_TUNABLES LOCPATH NLSPATH OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES
    BASH_ENV SHELL SHELLOPTS BASHOPTS PS4 PROMPT_COMMAND IFS ZDOTDIR HOME
    PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONBREAKPOINT PYTHONWARNINGS
    PYTHONINSPECT PYTHONPLATLIBDIR PYTHONPYCACHEPREFIX PYTHONEXECUTABLE GUNICORN_CMD_ARGS
    NODE_OPTIONS NODE_PATH PERL5OPT PERL5LIB PERLLIB PERL5DB RUBYOPT RUBYLIB GEM_PATH
    CLASSPATH JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS JAVA_OPTS DOTNET_STARTUP_HOOKS
    PHPRC PHP_INI_SCAN_DIR LUA_INIT LUA_PATH LUA_CPATH
    GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EXEC_PATH SSH_ASKPASS
    """.split()
)


def key_problem(key: str) -> str | None:
    """Say why `key` cannot name a variable, without repeating it."""
    if len(key) > MAX_KEY_LENGTH:
        return f"a key has at most {MAX_KEY_LENGTH} characters, and this one has {len(key)}"
    if not _KEY.fullmatch(key):
        return (
            "a key starts with a letter or '_', "
            "and goes on with letters, digits, '_', '.' or '-' (ASCII only)"
        )
    if key.startswith(RESERVED_PREFIX):
        return f"the prefix {RESERVED_PREFIX} is reserved for the watcher's own settings"
    return None


def value_problem(value: str) -> str | None:
    """Say why `value` cannot be in an environment, without repeating it."""
    if "\0" in value:
        return "a value cannot hold a NUL character"
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        return "a value must be valid Unicode, and this one has a lone surrogate"
    if size > MAX_VALUE_BYTES:
        return f"a value has at most {MAX_VALUE_BYTES} bytes of UTF-8, and this one has {size}"
    return None


def loads_code(key: str) -> bool:
    """Whether setting `key` can make a process run other code."""
    return key in _LOADER_KEYS or key.startswith(_LOADER_PREFIXES)
