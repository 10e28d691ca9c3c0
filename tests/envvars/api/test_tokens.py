from datetime import timedelta

import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from applications.models import AuditEntry, Token, User
from envvars.writing import lifecycle
from tests.fixtures import SHOP, Caller

TOKENS = f"{SHOP}/tokens/"


def test_a_token_is_shown_once_and_works_until_it_is_revoked(owner):
    made = owner.post(TOKENS, {"name": "web", "scope": "read"}).json()
    container = Caller(made["token"])
    assert container.get(f"{SHOP}/variables/").status_code == 200
    assert made["token"] not in owner.get(TOKENS).content.decode()

    assert owner.delete(f"{TOKENS}{made['id']}/").status_code == 204

    answer = container.get(f"{SHOP}/variables/")
    assert (answer.status_code, answer.json()["detail"]) == (401, "The token is revoked.")
    audited = AuditEntry.objects.filter(app_id="shop", action__startswith="token.")
    assert sorted(entry.action for entry in audited) == ["token.create", "token.revoke"]


def test_an_expired_token_is_refused(shop, app_token):
    container = app_token("read")
    Token.objects.filter(scope="read").update(expires_at=timezone.now() - timedelta(seconds=1))

    assert container.get(f"{SHOP}/variables/").status_code == 401


def test_an_expiry_in_the_past_is_refused(owner):
    answer = owner.post(TOKENS, {"name": "x", "scope": "read", "expires_at": "2001-01-01T00:00Z"})

    assert answer.json()["errors"][0]["field"] == "expires_at"


def test_a_token_has_its_scope_in_its_application_and_none_of_its_makers_rights(
    root, shop, app_token
):
    lifecycle.create(root.actor, "other")
    reader, writer = app_token("read"), app_token("write")

    assert reader.post(f"{SHOP}/changes/", {"set": {"A": "1"}}).status_code == 403
    assert writer.post(f"{SHOP}/changes/", {"set": {"A": "1"}}).status_code == 200
    assert writer.get("/api/v1/applications/other/variables/").status_code == 404
    assert writer.post("/api/v1/tokens/", {"name": "more"}).status_code == 403


def test_a_personal_token_ends_with_its_account(editor):
    User.objects.filter(username="ed").update(is_active=False)

    assert editor.get(f"{SHOP}/variables/").status_code == 401


def test_nobody_revokes_another_persons_token(editor, owner):
    token_id = editor.post("/api/v1/tokens/", {"name": "laptop"}).json()["id"]

    assert owner.delete(f"/api/v1/tokens/{token_id}/").status_code == 404
    assert owner.delete(f"{TOKENS}{token_id}/").status_code == 404
    assert owner.delete(f"{TOKENS}not-an-id/").status_code == 404
    assert editor.delete(f"/api/v1/tokens/{token_id}/").status_code == 204


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer é", "Basic abc", "Bearer {forged}"])
def test_a_missing_or_wrong_token_is_unauthenticated(editor, header):
    forged = editor.token[:-48] + "0" * 48

    answer = APIClient().get(f"{SHOP}/", HTTP_AUTHORIZATION=header.format(forged=forged))

    assert (answer.status_code, answer["WWW-Authenticate"]) == (401, "Bearer")
