import pytest

from tests.envvars.schedules.making import schedule
from tests.fixtures import SHOP

SETTINGS = "/admin/applications/shop/settings"


def test_a_protected_application_says_so_in_the_place_of_the_form(client_of, owner, protected):
    page = client_of(owner).get(f"{SETTINGS}/delete/").text

    assert "Lift the protection first" in page
    assert "Type its id" not in page


def test_a_rollout_is_named_before_archiving(client_of, owner):
    assert owner.post(f"{SHOP}/rollouts/", {"set": {"A": "1"}}).status_code == 201

    page = client_of(owner).get(f"{SETTINGS}/archive/").text

    assert "Promote or abort it first" in page
    assert ">Archive</button>" not in page


@pytest.mark.parametrize("step", ["archive", "delete"])
def test_the_waiting_changes_are_listed(client_of, owner, step):
    schedule(owner, {"BRIEF": "hunter2"}, for_minutes=5)
    schedule(owner, {"LATER": "hunter2"}, in_minutes=5)

    page = client_of(owner).get(f"{SETTINGS}/{step}/").text

    assert all(text in page for text in ("2 changes are waiting", "BRIEF", "LATER", "return"))
    assert "hunter2" not in page
