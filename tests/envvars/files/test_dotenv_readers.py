"""A dotenv export, read by the real bash, Compose, Node.js and python-dotenv."""

import json
import random
import subprocess

import dotenv as python_dotenv
import pytest

from runtime_watcher.protocol import dotenv
from runtime_watcher.protocol.formats import FORMATS

PIECES = [*"'''\"\\\\$$#`= \t\n\r{}([!;~:né1", "${X}", "$(touch ran)", "`touch ran`", "\nZ=1"]
SUIT_ALL = ["", "a b", "it's", "pa$$word", "$(touch ran)", "a\nb", "it's\nso", "a\\b", "it's 5$"]
SUIT_SOME = ["it's $(touch ran)", "it's$ecret9", 'say "it\'s"', "${X}", "ends in \\", "a\r\nb"]
COMPOSE_FILE = "services: {app: {image: none, env_file: app.env}}"


@pytest.fixture
def db():
    """The writers are pure."""


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.decode()


def read_by_bash(folder):
    script = "command_not_found_handle() { : > ran; }; set -a; . ./app.env; env -0"
    return dict(pair.split("=", 1) for pair in run(folder, "bash", "-xc", script).split("\0")[:-1])


def read_by_compose(folder):
    (folder / "compose.yaml").write_text(COMPOSE_FILE)
    shown = json.loads(run(folder, "docker-compose", "-p", "app", "config", "--format", "json"))
    # It prints a file for Compose, in which a dollar is doubled.
    return {k: v.replace("$$", "$") for k, v in shown["services"]["app"]["environment"].items()}


def read_by_node(folder):
    script = "console.log(JSON.stringify(process.env))"
    return json.loads(run(folder, "node", "--env-file=app.env", "-e", script))


READERS = {
    dotenv.SHELL: read_by_bash,
    dotenv.COMPOSE: read_by_compose,
    dotenv.NODE: read_by_node,
    dotenv.PYTHON: lambda folder: python_dotenv.dotenv_values(folder / "app.env"),
}


@pytest.mark.parametrize("reader", READERS)
def test_nothing_runs_and_each_value_is_read_right_or_warned_of(reader, tmp_path):
    chance = random.Random(1)
    mixed = ["".join(chance.choices(PIECES, k=chance.randint(1, 6))) for _ in range(1500)]
    variables = {f"V{n:04}": value for n, value in enumerate([*SUIT_ALL, *SUIT_SOME, *mixed])}
    variables |= {"log.level": "a b", "OPTIND": "a[$(touch ran)]", "PS4": "$(touch ran)"}
    (tmp_path / "app.env").write_text(dotenv.render(variables))

    seen = READERS[reader](tmp_path)

    wrong = {key for key, value in variables.items() if seen.get(key) != value}
    warned = {key for key, value in variables.items() if reader in dotenv.misreaders(key, value)}
    assert {variables[key]: seen.get(key) for key in wrong - warned} == {}
    assert len(warned - wrong) < len(warned) / 10
    assert not (tmp_path / "ran").exists()
    assert "Z" not in seen


def test_warning_names_the_reader_the_key_and_a_format_that_holds_it():
    warnings = FORMATS["dotenv"].warnings

    assert warnings({f"V{number}": value for number, value in enumerate(SUIT_ALL)}) == []
    assert warnings({"PASSWORD": "it's$ecret9", "FINE": "1"}) == [
        "From dotenv, a shell would misread PASSWORD. The format shell holds it.",
        "From dotenv, Compose would misread PASSWORD. The format docker holds it.",
    ]
    many = {f"{'K' * 250}{number}": "'$(a)`\r" for number in range(2000)}
    assert len(json.dumps(warnings(many))) < 2000
