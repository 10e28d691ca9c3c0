"""The size of the bundle, and the time from its start until its command runs."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.runtime_watcher.support.scripted import ScriptedServer
from tests.support.processes import ROOT


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(ScriptedServer()) as server:
        subprocess.run([ROOT / "scripts" / "bundle", folder], check=True)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
        server.change({f"KEY_{n}": "v" * 40 for n in range(50)})
        start = statistics.median(seconds_to_start(folder, server) for _ in range(15))
    print("| The bundle | Measured | At most |\n|---|---|---|")
    print(f"| Size | {size / 2**20:.1f} MiB | 40 MiB |")
    print(f"| Until its command runs, median of 15 | {start:.2f} s | 0.5 s |")


def seconds_to_start(folder, server):
    command = [f"{folder}/hyac-watch", "--", "/bin/date", "+%s.%N"]
    began = time.time()
    printed = subprocess.check_output(command, env=server.environment, stderr=subprocess.DEVNULL)
    return float(printed) - began


if __name__ == "__main__":
    main()
