"""`hyac-env`: the commands of manage.py, and `start`, which runs the local stack."""

import os
import sys
from pathlib import Path

PACKAGE_PARENT = Path(__file__).resolve().parents[1]


def main() -> None:
    if not os.environ.get("HYAC_DATA_DIR"):
        # Installed, there is no checkout to keep data in, and site-packages is no place for it.
        home = PACKAGE_PARENT if (PACKAGE_PARENT / "manage.py").exists() else Path.cwd()
        os.environ["HYAC_DATA_DIR"] = str(home / ".data")

    # Imported late: `start` makes the settings that Django would ask for.
    if sys.argv[1:2] == ["start"]:
        from hyac_site.stack import command

        sys.exit(command.main(sys.argv[2:]))
    if sys.argv[1:] in ([], ["--help"], ["-h"]):
        print("usage: hyac-env start [--port 8000] [--data .data]   run a whole local stack")
        print("       hyac-env help                                 list the other commands")
        return

    from hyac_site import manage

    manage.main()


if __name__ == "__main__":
    main()
