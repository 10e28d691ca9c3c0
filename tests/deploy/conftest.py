import shutil
import subprocess

import pytest

from tests.support.processes import ROOT


@pytest.fixture
def deploy(tmp_path):
    """A copy of deploy/, after its first step."""
    folder = tmp_path / "deploy"
    shutil.copytree(ROOT / "deploy", folder, ignore=shutil.ignore_patterns(".env", "tls"))
    subprocess.run([folder / "make-env", "https://env.example.com"], check=True)
    return folder
