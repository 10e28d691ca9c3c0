import stat

import httpx
import pytest
from django.core.management import CommandError, call_command

from applications.models import Application, User
from hyac_site.stack.files import read_variables
from hyac_site.stack.ports import free_port

pytestmark = pytest.mark.usefixtures("db")


def test_first_use_makes_an_operator_whose_password_and_token_work(tmp_path, server, capsys):
    file = tmp_path / "client.env"
    call_command("bootstrap", file, "--demo")
    client = read_variables(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    operator = User.objects.get(username=client["HYAC_ADMIN_USER"], is_superuser=True)
    assert operator.check_password(client["HYAC_ADMIN_PASSWORD"])
    answer = httpx.get(
        f"{server.url}/api/v1/applications/demo/variables/",
        headers={"Authorization": f"Bearer {client['HYAC_TOKEN']}"},
    )
    assert [(each["key"], each["value"]) for each in answer.json()["results"]] == [
        ("GREETING", "Hello")
    ]
    printed = capsys.readouterr().out
    assert client["HYAC_TOKEN"] not in printed
    assert client["HYAC_ADMIN_PASSWORD"] not in printed


def test_database_with_users_gets_no_operator(tmp_path):
    User.objects.create_user("ada")
    call_command("bootstrap", tmp_path / "client.env", "--demo")
    assert [user.username for user in User.objects.all()] == ["ada"]
    assert not Application.objects.exists()
    assert not (tmp_path / "client.env").exists()


def test_no_operator_is_made_if_the_password_cannot_be_saved(tmp_path):
    with pytest.raises(CommandError, match=r"cannot write .*client\.env"):
        call_command("bootstrap", tmp_path / "missing" / "client.env", "--demo")
    assert not User.objects.exists()
    assert not Application.objects.exists()


def test_standalone_mongo_is_refused_with_the_remedy(tmp_path, settings, start_mongo):
    settings.HYAC_MONGO_URL = start_mongo(replica_set=None).url("hyac_env")
    with pytest.raises(CommandError, match=r"no replica set.*--replSet"):
        call_command("bootstrap", tmp_path / "client.env")


def test_unreachable_redis_is_named_without_its_password(tmp_path, settings):
    settings.HYAC_REDIS_URL = f"redis://:sesame@127.0.0.1:{free_port()}/0"
    with pytest.raises(CommandError, match="HYAC_REDIS_URL") as refusal:
        call_command("bootstrap", tmp_path / "client.env")
    assert "sesame" not in str(refusal.value)
