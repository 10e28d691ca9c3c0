"""`hyac-env`: the commands of manage.py, and `start`, for an installed server."""

import sys


def main() -> None:
    # Imported late: `start` makes the settings that Django would ask for.
    if sys.argv[1:2] == ["start"]:
        from hyac_site.stack import command

        sys.exit(command.main(sys.argv[2:]))

    from hyac_site import manage

    manage.main()


if __name__ == "__main__":
    main()
