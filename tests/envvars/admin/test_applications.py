import re

from django.conf import settings
from playwright.sync_api import expect

from applications.models import Application, Membership, Token
from envvars.writing import lifecycle
from tests.fixtures import Caller

SHOP = "/admin/applications/shop"


def test_operator_creates_an_application_and_gets_its_connect_command(tab_of, root, shop):
    page = tab_of(root, "/admin/applications/")
    page.get_by_role("link", name="New application").click()
    page.get_by_label("Name").fill("Billing")
    page.get_by_label("Id", exact=True).fill("shop")
    page.get_by_role("button", name="Create application").click()
    expect(page.get_by_role("alert")).to_have_text("This id is taken.")
    expect(page.get_by_label("Name")).to_have_value("Billing")
    page.get_by_label("Id", exact=True).fill("billing")
    page.get_by_role("button", name="Create application").click()

    page.get_by_role("link", name="Create a read token").click()
    page.get_by_label("Name").fill("web")
    page.get_by_role("button", name="Create token").click()
    token, command = (page.locator("#new-token pre").nth(n).text_content() for n in (0, 1))
    assert command.splitlines() == [
        f"export HYAC_URL={settings.HYAC_PUBLIC_URL}",
        f"export HYAC_TOKEN={token}",
        "hyac-watch --app-id billing -- python app.py",
    ]
    assert Caller(token).get("/api/v1/applications/billing/variables/").status_code == 200

    page.get_by_role("button", name="Revoke").click()
    page.locator("#confirm").get_by_role("button", name="Cancel").click()
    assert Token.objects.get(name="web").state == "active"
    page.get_by_role("button", name="Revoke").click()
    page.locator("#confirm").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("The token is revoked.")).to_be_visible()
    assert Token.objects.get(name="web").state == "revoked"
    assert token not in page.content()


def test_owner_adds_promotes_and_removes_a_member(tab_of, owner, stranger):
    page = tab_of(owner, f"{SHOP}/members/")
    page.get_by_label("Username").fill("sam")
    page.get_by_role("button", name="Add member").click()
    page.get_by_label("Role of sam").select_option("editor")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("sam now has the editor role.")).to_be_visible()
    assert Membership.objects.get(user=stranger.user).role == "editor"

    page.locator("li", has_text="sam").get_by_role("button", name="Remove").click()
    page.locator("#confirm").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("sam no longer has a role here.")).to_be_visible()
    assert not Membership.objects.filter(user=stranger.user).exists()


def test_last_owner_is_told_why_they_cannot_step_down(client_of, owner, root):
    Membership.objects.filter(user=root.user).delete()
    fields = {"username": "olga", "role": "viewer"}
    answer = client_of(owner).post(f"{SHOP}/members/change/", fields, follow=True)
    assert "shop would have no owner" in answer.text
    assert Membership.objects.get().role == "owner"


def test_lists_keep_groups_the_archived_and_other_peoples_apart(client_of, root, viewer):
    lifecycle.create(root.actor, "common", kind="group")
    lifecycle.create(root.actor, "billing", project="money")
    lifecycle.archive(root.actor, lifecycle.create(root.actor, "old").app_id)

    def listed(caller, path):
        return re.findall(r"<code>(.*?)</code>", client_of(caller).get(f"/admin/{path}").text)

    assert listed(root, "applications/") == ["billing", "shop"]
    assert listed(root, "applications/?q=MONEY") == ["billing"]
    assert listed(root, "applications/?q=.*") == []
    assert listed(root, "applications/?archived=1") == ["old"]
    assert listed(root, "groups/") == ["common"]
    assert listed(viewer, "applications/") == ["shop"]


def test_settings_are_saved(client_of, owner):
    client_of(owner).post(f"{SHOP}/settings/", {"name": "Store", "stage": "production"})
    assert Application.objects.values_list("name", "stage").get() == ("Store", "production")


def test_deleting_needs_the_id_typed(client_of, owner):
    client = client_of(owner)
    assert client.post(f"{SHOP}/settings/delete/", {"confirmation": "Shop"}).status_code == 400
    assert Application.objects.exists()
    client.post(f"{SHOP}/settings/delete/", {"confirmation": "shop"})
    assert not Application.objects.exists()


def test_personal_token_is_shown_once_and_only_its_maker_revokes_it(client_of, viewer, owner):
    client, path = client_of(viewer), "/admin/account/tokens/"
    text = re.search(r"hyac_personal_\w+", client.post(path, {"name": "cli", "days": "7"}).text)[0]
    assert Caller(text).actor.username == "vic"
    assert text not in client.get(path).text
    token = Token.objects.get(name="cli")
    assert round((token.expires_at - token.created_at).total_seconds() / 86400) == 7

    assert client_of(owner).post(f"{path}{token.pk}/revoke/").status_code == 404
    client.post(f"{path}{token.pk}/revoke/")
    assert Token.objects.get(name="cli").state == "revoked"
