from envvars.writing import lifecycle
from tests.fixtures import SHOP


def rights(caller, **query):
    rows = caller.get("/api/v1/me/applications/", query).json()["results"]
    return {row["app_id"]: (row["role"], *row["permissions"]) for row in rows}


def test_each_kind_of_caller_learns_who_it_is(root, viewer, app_token, client_of):
    me = viewer.get("/api/v1/me/").json()
    assert me == {
        "name": "vic",
        "username": "vic",
        "is_person": True,
        "is_superuser": False,
        "can_create_applications": False,
        "token": {
            "id": viewer.actor.token_id,
            "name": "tests",
            "scope": "personal",
            "app_id": None,
            "expires_at": None,
        },
    }
    assert client_of(viewer).get("/api/v1/me/").json() == {**me, "token": None}
    machine = app_token("read").get("/api/v1/me/").json()
    assert (machine["is_person"], machine["is_superuser"]) == (False, False)
    assert (machine["name"], machine["token"]["app_id"]) == ("read-1 (token of root)", "shop")


def test_the_permissions_that_are_listed_are_those_that_work(
    root, owner, editor, viewer, stranger, app_token
):
    root.write(A="1")
    lifecycle.create(root.actor, "other")
    callers = [root, owner, editor, viewer, stranger, app_token("read"), app_token("write")]
    assert rights(viewer) == {"shop": ("viewer", "view")}
    assert [*rights(root)] == ["other", "shop"]
    assert [*rights(root, app_id="other")] == ["other"]

    for _ in "open", "archived":
        for caller in callers:
            answers = {
                "view": caller.get(f"{SHOP}/variables/"),
                "reveal": caller.post(f"{SHOP}/variables/A/reveal/"),
                "write": caller.post(f"{SHOP}/changes/", {"set": {"A": "2"}}),
                "manage": caller.get(f"{SHOP}/members/"),
            }
            worked = tuple(name for name, answer in answers.items() if answer.status_code == 200)
            assert rights(caller).get("shop", ())[1:] == worked, caller.actor.name
        lifecycle.archive(root.actor, "shop")
