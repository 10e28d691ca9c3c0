"""What can be known of the deployment files without a container engine."""

import json
import stat
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml
from dockerfile_parse import DockerfileParser

from hyac_site.stack.files import read_variables
from tests.support.processes import ROOT

SECRETS = ["HYAC_KEYRING", "HYAC_SECRET_KEY", "HYAC_MONGO_URL", "HYAC_REDIS_URL"]
DOCKERFILE = DockerfileParser(str(ROOT / "deploy")).structure
MANIFESTS = [
    manifest
    for file in sorted((ROOT / "deploy" / "kubernetes").glob("*.yaml"))
    for manifest in yaml.safe_load_all(file.read_text())
]


def compose_config(deploy):
    command = ["docker-compose", "config", "--format", "json"]
    return subprocess.run(command, cwd=deploy, capture_output=True, text=True)


@pytest.fixture
def services(deploy):
    result = compose_config(deploy)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def test_compose_settings_pass_djangos_deployment_checks(services, spawn):
    arguments = ["check", "--deploy", "--fail-level", "WARNING"]
    check = spawn(sys.executable, "manage.py", *arguments, env=offline(services["server-1"]))
    assert check.wait() == 0, check.output


@pytest.mark.parametrize("name", SECRETS)
def test_server_refuses_to_start_without_a_secret(services, spawn, name):
    environment = {**offline(services["server-1"]), name: ""}
    server = spawn(sys.executable, "-m", "hyac_site.server", "--port", "0", env=environment)
    assert server.wait() != 0
    assert len(server.lines) == 1, server.output
    assert f"{name} is set neither" in server.output


def offline(service):
    """A service's settings, with a closed local port in the place of the other containers."""
    return {
        name: value.replace("@mongodb/", "@127.0.0.1:1/").replace("@redis/", "@127.0.0.1:1/")
        for name, value in service["environment"].items()
    }


def test_compose_refuses_to_run_without_its_secrets(deploy):
    (deploy / ".env").unlink()
    result = compose_config(deploy)
    assert result.returncode != 0
    assert "required variable" in result.stderr


def test_compose_publishes_only_nginx_which_knows_both_servers(services, deploy):
    def address(name):
        return services[name]["networks"]["default"]["ipv4_address"]

    assert [name for name, service in services.items() if "ports" in service] == ["nginx"]
    for name in "server-1", "server-2":
        assert f"server {address(name)}:8000" in (deploy / "nginx.conf").read_text()
        assert services[name]["environment"]["HYAC_TRUSTED_PROXIES"] == address("nginx")


def test_make_env_keeps_its_file_private_and_never_replaces_a_keyring(deploy):
    before = read_variables(deploy / ".env")
    assert stat.S_IMODE((deploy / ".env").stat().st_mode) == 0o600
    assert subprocess.run([deploy / "make-env", "https://other.example.com"]).returncode == 1
    assert read_variables(deploy / ".env") == before


def test_image_drops_root_and_its_context_holds_just_what_it_copies():
    steps = [(step["instruction"], step["value"]) for step in DOCKERFILE]
    assert [value for instruction, value in steps if instruction == "USER"] == ["10001"] * 2
    copies = [value for instruction, value in steps if instruction == "COPY"]
    copied = {name for value in copies if "--from" not in value for name in value.split()[:-1]}
    rules = (ROOT / "deploy" / "Dockerfile.dockerignore").read_text().splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda m: m["kind"] + m["metadata"]["name"])
def test_manifest_fits_the_kubernetes_schema(manifest):
    assert kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_every_kubernetes_selector_finds_exactly_one_kind_of_pod():
    specs = [manifest.get("spec", {}) for manifest in MANIFESTS]
    pods = [spec["template"]["metadata"]["labels"] for spec in specs if "template" in spec]
    selectors = [spec["selector"] for spec in specs if "selector" in spec]
    assert selectors
    for selector in selectors:
        wanted = selector.get("matchLabels", selector).items()
        assert sum(wanted <= labels.items() for labels in pods) == 1


def test_kubernetes_worker_could_write_to_a_volume_for_backups():
    [worker] = [each for each in MANIFESTS if each["metadata"]["name"] == "hyac-env-worker"]
    context = worker["spec"]["template"]["spec"]["securityContext"]
    assert context["fsGroup"] == context["runAsUser"]
