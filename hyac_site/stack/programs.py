"""Programs from PATH, or else from conda-forge into a folder that all stacks share."""

from __future__ import annotations

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from hyac_site.stack import StackError


@dataclass(frozen=True)
class Program:
    name: str
    # A conda-forge package and version.
    package: str
    oldest: tuple[int, int] = (0, 0)
    version_command: str = "--version"

    def problem_with(self, path: str | Path) -> str | None:
        """Why the program at `path` will not do, if it will not."""
        try:
            result = subprocess.run(
                [path, self.version_command], capture_output=True, text=True, timeout=60
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"does not run ({error})"
        version = re.search(r"(\d+)\.(\d+)", result.stdout + result.stderr)
        if result.returncode:
            return f"does not run (exit status {result.returncode})"
        if version and (int(version[1]), int(version[2])) < self.oldest:
            return f"is version {version[0]}, older than {self.oldest[0]}.{self.oldest[1]}"
        return None


MONGOD = Program("mongod", "mongodb=8.0", oldest=(8, 0))
REDIS = Program("redis-server", "redis-server=8", oldest=(6, 0))


def tools_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("HYAC_TOOLS_DIR") or cache / "hyac-env").resolve()


def locate(program: Program) -> str:
    if path := shutil.which(program.name):
        problem = program.problem_with(path)
        if not problem:
            return path
        print(f"Not using {path}: it {problem}.", flush=True)
    return install(program)


def install(program: Program) -> str:
    prefix = tools_folder() / program.package.replace("=", "-")
    complete = prefix / ".complete"
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                # An install that was cut short leaves files that cannot be trusted.
                shutil.rmtree(prefix)
                _fetch(program.package, prefix)
                complete.touch()
    except OSError as error:
        raise StackError(
            f"cannot install {program.name} in {prefix}: {error.strerror}. "
            "Set HYAC_TOOLS_DIR to a folder that you can write to."
        ) from error
    path = prefix / "bin" / program.name
    if problem := program.problem_with(path):
        raise StackError(f"{path} {problem}. Delete {prefix}, or put {program.name} on PATH.")
    return str(path)


def _fetch(package: str, prefix: Path) -> None:
    # Slow to import, and needed once.
    import rattler

    async def solve_and_install() -> None:
        cache = prefix.parent / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) // 10**6
        print(f"  {len(records)} packages, {megabytes} MB", flush=True)
        await rattler.install(
            records, prefix, cache_dir=cache / "packages", show_progress=sys.stdout.isatty()
        )

    print(f"Installing {package} from conda-forge into {prefix} (once) ...", flush=True)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # Its errors have no base class of their own.
        raise StackError(
            f"cannot install {package} from conda-forge: {str(error).strip()}\n"
            "Check the network and try again, or install it yourself and put it on PATH."
        ) from error
