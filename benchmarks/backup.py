"""Times a backup and two restores of the large installation of pages.py, with their memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import pages

from tests.support.environment import forget_own_settings
from tests.support.processes import ROOT, child_environment
from tests.support.stack import running_stack


def main():
    forget_own_settings()
    with running_stack() as stack, tempfile.TemporaryDirectory() as folder:
        os.environ.update(stack.environment, DJANGO_SETTINGS_MODULE="hyac_site.settings")
        django.setup()
        pages.fill()
        file = Path(folder) / "large.backup"
        empty = {"HYAC_MONGO_URL": stack.mongo.url("hyac_empty")}
        print("| Command | Seconds | Of those, with writes paused | Peak memory, MiB |")
        print("|---|---|---|---|")
        measure("Backup", ["backup", file])
        measure("Restore over the same data", ["restore", file, "--replace"])
        measure("Restore into an empty database", ["restore", file], empty)
        print(f"\nThe file has {file.stat().st_size / 2**20:.1f} MiB.")


def measure(name, arguments, environment=None):
    began, paused = time.monotonic(), None
    process = subprocess.Popen(
        [sys.executable, ROOT / "manage.py", *arguments],
        env=child_environment(environment),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    for line in process.stderr:
        if line.startswith("Pausing writes"):
            paused = time.monotonic()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line
    ended, kibibytes = time.monotonic(), usage.ru_maxrss
    pause = f"{ended - paused:.0f}" if paused else ""
    print(f"| {name} | {ended - began:.0f} | {pause} | {kibibytes / 1024:.0f} |", flush=True)


if __name__ == "__main__":
    main()
