"""The entry point of `manage.py`."""

import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["watch_env"] and _watcher_stands_alone(sys.argv[2:]):
        from runtime_watcher.cli import main as watch

        sys.exit(watch(sys.argv[2:]))

    if sys.argv[1:2] == ["new_key"]:
        # The settings cannot be loaded before there is a first key.
        from envvars.key_rotation.management.commands import new_key

        new_key.Command().run_from_argv(sys.argv)
        return

    # Building an index or reading a backup's worth of rows may take longer than a request may.
    os.environ.setdefault("HYAC_MONGO_TIMEOUT", "600")
    from django.core.management import execute_from_command_line

    from hyac_site.configuration import load_settings

    load_settings()
    execute_from_command_line()


def _watcher_stands_alone(arguments: list[str]) -> bool:
    """Whether the container has credentials of its own, and so needs no server settings."""
    if os.environ.get("HYAC_APP_KEY"):
        return True
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    direct = "--source=direct" in options or " --source direct " in f" {' '.join(options)} "
    return bool(os.environ.get("HYAC_URL") or os.environ.get("HYAC_TOKEN")) and not direct
