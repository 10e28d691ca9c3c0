"""Moving from a real Vault, as docs/files.md says."""

import httpx
import pytest

from hyac_site.stack.ports import free_port
from hyac_site.stack.programs import Program, locate
from tests.fixtures import published
from tests.support.manual import example, newcomer
from tests.support.waiting import wait_until

VAULT = Program("vault", "vault=1.21")
SECRET = {"DB_PASSWORD": 'hunter2 "it\'s" $x <é>', "CERT": "a\nb\n", "PORT": 5432, "DEBUG": False}
AS_TEXT = {**SECRET, "PORT": "5432", "DEBUG": "false"}


@pytest.fixture
def shell(server, root, shop, spawn, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    environment = newcomer(tmp_path / "home", locate(VAULT))
    environment |= {"VAULT_ADDR": f"http://{address}", "VAULT_TOKEN": "root"}
    environment |= {"HYAC_URL": server.url, "HYAC_TOKEN": root.token}
    flags = f"-dev -dev-no-store-token -dev-root-token-id=root -dev-listen-address={address}"
    vault = spawn("sh", "-c", f"exec vault server {flags}", env=environment)
    vault.wait_for("Development mode should NOT")
    with httpx.Client(base_url=f"http://{address}/v1/", headers={"X-Vault-Token": "root"}) as http:
        wait_until(lambda: http.post("secret/data/shop", json={"data": SECRET}).is_success)
        http.post("sys/mounts/old", json={"type": "kv"}).raise_for_status()
        http.post("old/shop", json={"data": "1", "metadata": "2"}).raise_for_status()
        http.post("secret/data/gone", json={"data": SECRET}).raise_for_status()
        http.delete("secret/data/gone").raise_for_status()

    def run(script):
        command = ["bash", "-eo", "pipefail", "-c", script]
        process = spawn(*command, env=environment, cwd=environment["HOME"])
        return process.wait(), process.output

    return run


def test_move_from_vault(shell):
    code, said = shell(example("files.md", "vault kv get"))

    assert (code, published()) == (0, AS_TEXT), said
    assert ("5432" in said.split(), "hunter2" in said) == (True, False)

    code, said = shell("vault kv get -format=json secret/gone | hyac import - -a shop --prune")
    assert (code, published()) == (1, AS_TEXT)
    assert "this version is deleted" in said

    shell("vault kv get -format=json old/shop | hyac import - -a shop --prune")
    assert published() == {"data": "1", "metadata": "2"}
