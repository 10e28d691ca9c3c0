"""Node.js, and the pinned npm packages of a folder."""

import os
import subprocess
from pathlib import Path

from hyac_site.stack.programs import Program, locate

NPM = Program("npm", "nodejs")


def node_environment():
    """With Node.js and npm on PATH, and npm kept from asking for its own updates."""
    path = f"{Path(locate(NPM)).parent}:{os.environ['PATH']}"
    return {"PATH": path, "npm_config_update_notifier": "false"}


def install_packages(folder):
    installed, lock = folder / "node_modules" / ".package-lock.json", folder / "package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
        command = ["npm", "ci", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run(command, cwd=folder, env=os.environ | node_environment(), check=True)
