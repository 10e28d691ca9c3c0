#!/usr/bin/env python3
"""Django's command line for this project, run in the checkout's .venv if there is one."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    venv = Path(__file__).resolve().parent / ".venv"
    if not find_spec("django_mongodb_backend") and venv.is_dir() and Path(sys.prefix) != venv:
        python = str(venv / "bin" / "python")
        os.execv(python, [python, *sys.argv])

    from hyac_site.manage import main

    main()
