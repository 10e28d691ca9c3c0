import io

import pytest
from django.core.management import CommandError, call_command
from pymongo import MongoClient

from applications.models import Application, AuditEntry
from envvars.writing import lifecycle
from tests.fixtures import published


@pytest.fixture
def hyac(mongo_url, cleanup):
    return cleanup.enter_context(MongoClient(mongo_url)).get_default_database().applications


@pytest.fixture
def run(mongo_url, monkeypatch):
    monkeypatch.setenv("HYAC_IMPORT_URL", mongo_url)

    def command(*arguments):
        out = io.StringIO()
        try:
            call_command("import_hyac", *arguments, stdout=out, stderr=out)
        except CommandError as error:
            out.write(f"failed: {error}")
        return out.getvalue()

    return command


def document(app_id, **values):
    pairs = [{"key": key, "value": value} for key, value in values.items()]
    return {"app_id": app_id, "app_name": app_id.title(), "environment_variables": pairs}


def test_applications_are_copied_with_secret_values_and_an_owner(hyac, run, person):
    ann = person("ann")
    hyac.insert_many(
        [
            {**document("web", A="pa$$", N=42), "description": "The site"},
            {"app_id": "bare", "description": None, "environment_variables": None},
        ]
    )

    assert run("--owner", "ann") == "web: created (A, N)\nbare: created\n2 created.\n"
    assert (published("web"), published("bare")) == ({"A": "pa$$", "N": "42"}, {})
    assert ann.get("/api/v1/applications/web/").json()["description"] == "The site"
    assert ann.get("/api/v1/applications/web/variables/A/").json()["secret"]


def test_a_dry_run_leaves_no_trace(hyac, run):
    hyac.insert_one(document("web", A="1"))

    assert "web: created (A)\nDry run" in run("--dry-run")
    assert not Application.objects.exists()
    assert not AuditEntry.objects.exists()


def test_a_repeat_brings_changes_from_hyac_and_keeps_those_made_here(hyac, run, root):
    hyac.insert_one(document("web", THERE="1", HERE="1", BOTH="1", GONE="1", DROPPED="1"))
    run()
    root.write("web", HERE="ours", BOTH="ours", MINE="ours", unset=["DROPPED"])
    assert "1 unchanged" in run()
    later = document("web", THERE="2", HERE="1", BOTH="2", DROPPED="1", NEW="2")
    hyac.replace_one({}, later)

    assert "kept as they are here: BOTH" in run()
    assert published("web") == {
        **dict.fromkeys(["THERE", "NEW"], "2"),
        **dict.fromkeys(["HERE", "BOTH", "MINE"], "ours"),
    }


def test_an_application_deleted_here_does_not_come_back(hyac, run, root):
    hyac.insert_one(document("web", A="1"))
    run()
    lifecycle.delete(root.actor, "web")

    assert "web: deleted here" in run()
    assert not Application.objects.exists()


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ([{"_id": 7, "app_id": "no good"}], "_id 7: app_id"),
        ([{"app_id": "x", "environment_variables": "hunter2"}], "x: environment_variables must"),
        ([document("x", A="1", **{"B=hunter2": ""})], "x: environment_variables[1]"),
        ([document("x", A=None)], "the value of A is not text"),
        ([document("x", A="1", B="hunter2\0")], "x: B: a value cannot hold a NUL"),
        ([document("x"), document("x")], "x: 2 documents"),
        ([document("shop", A="hunter2")], "shop: An application that was not imported"),
    ],
)
def test_a_bad_document_is_named_and_stops_everything_unless_skipped(hyac, run, shop, bad, named):
    hyac.insert_many([document("good", A="1"), *bad])

    refused = run()
    assert (named in refused, "Nothing was imported" in refused) == (True, True)
    assert "hunter2" not in refused
    assert Application.objects.count() == 1

    assert "failed" in run("--skip-bad")
    assert sorted(a.app_id for a in Application.objects.all()) == ["good", "shop"]
    assert published() == {}


def test_a_wrong_source_is_refused_without_its_password(run, mongo_url):
    assert "has no documents in applications" in run()
    for url in ("mongodb://me:hunter2@x@127.0.0.1/d", mongo_url.replace("//", "//me:hunter2@")):
        said = run(url)
        assert ("failed" in said, "hunter2" in said) == (True, False)


def test_a_bad_key_is_skipped_by_its_name(hyac, run):
    hyac.insert_one(document("web", A="1", B="2", **{"my key": "hunter2"}))

    assert "To leave it out: --skip-key='my key'" in run()
    assert "web: created (A, B); skipped: 'my key'" in run("--skip-key=my key")
    assert "web: unchanged" in run("--skip-key=my key", "--skip-key=B")
    assert published("web") == {"A": "1", "B": "2"}


def test_a_key_that_may_hold_a_value_is_not_repeated(hyac, run):
    hyac.insert_one(document("web", **{"PASSWORD=hunter2": ""}))

    assert "hunter2" not in run()
