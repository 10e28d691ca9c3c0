from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from applications import tokens
from applications.actors import Origin
from applications.mongo import database
from envvars.models import Revision
from envvars.writing import lifecycle


def test_chart_and_list_count_only_the_applications_that_one_can_see(client_of, root, viewer):
    lifecycle.create(root.actor, "hidden")
    root.write("hidden", UNSEEN="1")
    for value in "123":
        root.write(SEEN=value)
    earlier = {"$set": {"time": timezone.now() - timedelta(days=2)}}
    database.collection(Revision).update_one({"number": 2}, earlier)

    answer = client_of(viewer).get("/admin/")
    assert [bar.count for bar in answer.context["chart"]["bars"]] == [0] * 27 + [1, 0, 2]
    assert "SEEN" in answer.text
    assert "UNSEEN" not in answer.text


def test_owner_is_warned_of_a_token_in_use_that_is_about_to_expire(client_of, owner, editor):
    soon = timezone.now() + timedelta(days=2)
    tokens.create(owner.actor, "shop", "unused", "read", soon)
    tokens.authenticate(tokens.create(owner.actor, "shop", "web", "read", soon)[1], Origin("api"))
    shown = client_of(owner).get("/admin/").text
    assert "The token web is about to expire" in shown
    assert "unused" not in shown
    assert "about to expire" not in client_of(editor).get("/admin/").text


def test_a_phone_shows_the_link_to_a_revision_beside_a_long_name(tab_of, owner):
    lifecycle.describe(owner.actor, "shop", name="The shop of the northern region, in production")
    owner.write(A="1")
    page = tab_of(owner, "/admin/", viewport={"width": 375, "height": 1200})

    expect(page.get_by_role("link", name="Revision 1")).to_be_in_viewport(ratio=0.99)
