from applications import audit, people, tokens
from envvars.offboarding import service as offboarding
from envvars.values import reading
from envvars.values.changes import Edit
from envvars.writing import lifecycle
from tests.fixtures import SHOP, plain


def actions(caller, **wanted):
    return [entry["action"] for entry in caller.get("/api/v1/audit/", wanted).json()["results"]]


def test_the_last_owners_keep_the_entries_of_a_deleted_application(root, owner, editor, person):
    otto = person("otto", shop="owner")
    editor.write(A="1")
    before = actions(owner, app_id="shop")
    lifecycle.delete(owner.actor, "shop")
    lifecycle.create(root.actor, "shop")
    root.write(B="2")

    for caller in owner, otto:
        assert actions(caller, app_id="shop") == ["application.delete", *before]
    assert actions(editor, app_id="shop") == []

    offboarding.offboard(root.actor, "olga")
    people.update(root.actor, owner.user.pk, is_active=True)
    assert not audit.search(owner.actor, audit.Filter(app_id="shop")).exists()


def test_a_groups_log_has_its_secrets_that_were_read_through_an_application(
    root, group, editor, person
):
    keeper = person("kim", shared="viewer")
    root.write("shared", PASSWORD="hunter2", HIDDEN="x", KEY="k", HOST=plain("db"))
    root.write(URL=Edit("${HOST}:${PASSWORD}", template=True), HIDDEN="own", OWN="o")

    reading.reveal(editor.actor, "shop", ["OWN", "HIDDEN"])
    reading.reveal(editor.actor, "shop", ["URL"])
    editor.get(f"{SHOP}/export/", {"as": "json"})

    found = keeper.get("/api/v1/audit/", {"person": "ed"}).json()["results"]
    assert [(e["action"], e["app_id"], e["keys"], e["detail"]) for e in found] == [
        ("variables.export", "shared", ["KEY", "PASSWORD"], {"through": "shop"}),
        ("variables.reveal", "shared", ["PASSWORD"], {"through": "shop"}),
    ]
    known = offboarding.report(root.actor, "ed").secrets
    assert [secret.key for secret in known if secret.app_id == "shared"] == ["KEY", "PASSWORD"]


def test_about_adds_what_was_done_to_a_person(root, owner, app_token):
    tokens.revoke(root.actor, "shop", app_token("read", maker=owner).actor.token_id)
    assert actions(root, person="olga") == ["token.create"] * 2
    assert actions(root, about="olga") == [
        "token.revoke",
        "token.create",
        "role.grant",
        "token.create",
    ]
