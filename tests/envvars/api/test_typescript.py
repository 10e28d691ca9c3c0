"""The frontend of docs/api.md, with a client that is generated from a running server's schema."""

import json
import re
import shutil
from pathlib import Path

import httpx

from tests.fixtures import PASSWORD, published
from tests.support.node import install_packages, node_environment
from tests.support.processes import ROOT, Process

PROJECT = Path(__file__).parent / "typescript"
TOOLS = PROJECT / "node_modules" / ".bin"


def test_a_generated_client_compiles_under_strict_and_makes_a_change(server, editor, tmp_path):
    def run(*command):
        with Process(*command, cwd=tmp_path, env=node_environment()) as process:
            assert process.wait(120) == 0, process.output
            return process.stdout

    install_packages(PROJECT)
    (tmp_path / "node_modules").symlink_to(PROJECT / "node_modules")
    for name in "package.json", "checks.ts":
        shutil.copy(PROJECT / name, tmp_path)
    [example] = re.findall(r"```ts\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    given = {"baseUrl": server.url, "username": "ed", "password": PASSWORD, "code": ""}
    (tmp_path / "example.ts").write_text(
        f"const {{ {', '.join(given)} }} = {json.dumps(given)};\n{example}"
    )
    schema = httpx.get(f"{server.url}/api/v1/schema/", trust_env=False, timeout=60)
    (tmp_path / "schema.yaml").write_text(schema.raise_for_status().text)

    run(TOOLS / "openapi-typescript", "schema.yaml", "-o", "hyac.ts")
    run(TOOLS / "tsc", "--strict", "--module", "nodenext", "--skipDefaultLibCheck", "checks.ts")
    revision, seen = run("node", "checks.js")

    assert (revision, published()) == ("1", {"DB_PASSWORD": "new", "PORT": "8080"})
    assert json.loads(seen) == {
        "mayWrite": True,
        "conflict": "ed",
        "description": "Listens here",
        "port": "8080",
        "afterLogout": "unauthenticated",
    }
    # That is what the generator makes of an object whose fields the schema does not give.
    unusable = re.findall(r"^ .*Record<string, never>", (tmp_path / "hyac.ts").read_text(), re.M)
    assert not unusable
