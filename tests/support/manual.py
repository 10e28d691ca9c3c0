"""The manual's examples, for tests that follow it word for word."""

import os
import re
import sys
from pathlib import Path

from tests.support.processes import ROOT


def example(page, start, language="sh"):
    """The one block of that page that starts so."""
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    [block] = [block for block in blocks if block.startswith(start)]
    return block


def newcomer(home, *programs):
    """The environment of someone with an empty home folder, and `programs` and ours on PATH."""
    home.mkdir()
    folders = [Path(program).parent for program in (*programs, sys.executable)]
    forgotten = dict.fromkeys(name for name in os.environ if name.startswith("XDG_"))
    return {**forgotten, "HOME": home, "PATH": os.pathsep.join(map(str, [*folders, os.defpath]))}
