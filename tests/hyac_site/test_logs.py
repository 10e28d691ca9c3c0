import asyncio
import gc
import json
import logging

import pytest
from celery import Celery
from django.urls import include, path

from applications.models import AuditEntry
from hyac_site.logs import JsonFormatter
from tests.support.api import Api
from tests.support.waiting import wait_until

SECRET = "hunter2-of-production"


def fail(*_, **__):
    try:
        int(SECRET)
    except ValueError as error:
        raise KeyError(SECRET) from error


urlpatterns = [path("fail/<rest>", fail), path("", include("hyac_site.urls"))]


@pytest.fixture
def errors(caplog):
    """The error lines so far, none of which may hold the secret."""

    def read():
        lines = [JsonFormatter().format(record) for record in caplog.records]
        assert SECRET not in "".join(lines)
        return [line for line in map(json.loads, lines) if line["level"] == "error"]

    return read


def test_request_line_has_the_audit_entrys_id_and_nothing_that_was_typed(server, editor):
    api, start = Api(server.url, editor.token), server.log.stat().st_size
    api.http.put(f"applications/shop/variables/A={SECRET}/", json={"value": "1"})
    api.http.get(f"{SECRET}/?token={editor.token}")
    answer = api.http.put(f"applications/shop/variables/A/?x={SECRET}", json={"value": SECRET})
    request_id = AuditEntry.objects.get(action="variables.change").request_id
    assert answer.headers["X-Request-Id"] == request_id

    wait_until(lambda: request_id in server.log.read_text())
    text = server.log.read_bytes()[start:].decode()
    assert SECRET not in text
    assert editor.token not in text
    lines = [json.loads(line) for line in text.splitlines()]
    [line] = [line for line in lines if line.get("request_id") == request_id]
    assert {"method": "PUT", "status": 200, "actor": "ed", "app_id": "shop"}.items() <= line.items()
    assert line["route"] == "/api/v1/applications/<str:app_id>/variables/<str:key>/"


def test_failed_view_logs_types_and_places_but_no_text(client, settings, errors):
    settings.ROOT_URLCONF, client.raise_request_exception = __name__, False
    assert client.get(f"/fail/{SECRET}").status_code == 500
    [line] = errors()
    types = [each["type"] for each in line["exceptions"]]
    assert types == ["builtins.KeyError", "builtins.ValueError"]
    assert line["exceptions"][0]["stack"][-1].endswith(" in fail")


def test_failed_celery_task_is_named_without_its_text(errors):
    Celery(set_as_current=False).task(fail, name="sweep", shared=False).apply([SECRET])
    assert errors()[0]["message"].startswith("Task sweep[")


def test_forgotten_asyncio_task_is_logged_without_its_text(errors):
    async def failing():
        fail()

    async def main():
        await asyncio.wait([asyncio.create_task(failing())])

    asyncio.run(main())
    gc.collect()
    assert "Task exception was never retrieved" in [line["message"] for line in errors()]


def test_credentials_and_exceptions_in_a_message_are_hidden(errors):
    url, token = f"redis://:{SECRET}@db:6379/0", f"hyac_read_0123456789ab_{SECRET}"
    logging.getLogger("library").error("%s, %s: %r", url, token, OSError(SECRET))
    assert errors()[0]["message"] == "redis://[hidden]@db:6379/0, [hidden]: 'OSError'"
