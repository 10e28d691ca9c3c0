"""Who may use each route. A row is (methods, route, who, body or query)."""

from io import BytesIO

ROOT = {"root"}
OWNERS = ROOT | {"owner"}
EDITORS = OWNERS | {"editor"}
MEMBERS = EDITORS | {"viewer"}
PEOPLE = MEMBERS | {"stranger"}
WRITERS = EDITORS | {"write token"}
READERS = WRITERS | {"read token"}
VIEWERS = READERS | {"viewer"}
KNOWN = PEOPLE | VIEWERS | {"foreign token"}
ANYBODY = KNOWN | {"anonymous"}

A = "applications/{app_id}"
SET = {"set": {"PLAIN": "2"}}
WHY = {"reason": "because"}


def upload():
    return {"file": BytesIO(b"A=1")}


API = [
    ("get", "schema/", ANYBODY),
    ("get", "docs/", ANYBODY),
    ("post", "login/", ANYBODY),
    ("post", "logout/", PEOPLE),
    ("get", "me/", KNOWN),
    ("post", "me/password/", PEOPLE, {"current": "wrong", "password": "long enough for it"}),
    ("get", "me/applications/", KNOWN),
    ("get", "applications/", KNOWN),
    ("post", "applications/", ROOT, {"app_id": "new"}),
    ("get post", "tokens/", PEOPLE, {"name": "laptop"}),
    ("delete", "tokens/{token_id}/", {"owner"}),
    ("get", "audit/", PEOPLE),
    ("get", "audit/export/", PEOPLE),
    ("get post", "people/", ROOT, {"username": "new"}),
    ("get patch", "people/{username}/", ROOT, {"is_superuser": True}),
    ("get", "people/{username}/roles/", ROOT),
    ("post", "people/{username}/password/", ROOT, {"password": "long enough for it"}),
    ("get", "people/{username}/sign-in/", ROOT),
    ("post", "people/{username}/unlock/", ROOT),
    ("delete", "people/{username}/second-factor/", ROOT),
    ("get", "people/{username}/access/", ROOT),
    ("post", "people/{username}/offboard/", ROOT, WHY),
    ("get", "compare/", VIEWERS, {"app_ids": "shop"}),
    ("get", "search/", KNOWN, {"key": "SECRET"}),
    ("get", f"{A}/", VIEWERS),
    ("patch", f"{A}/", OWNERS, {"name": "Renamed"}),
    ("delete", f"{A}/", OWNERS),
    ("post", f"{A}/archive/", OWNERS),
    ("post", f"{A}/restore/", OWNERS),
    ("get", f"{A}/key/", OWNERS),
    ("post", f"{A}/key/reveal/", OWNERS),
    ("post", f"{A}/key/rotate/", OWNERS),
    ("post", f"{A}/key/finish/", OWNERS),
    ("post", f"{A}/key/cancel/", OWNERS),
    ("get", f"{A}/variables/", VIEWERS),
    ("get", f"{A}/variables/{{key}}/", VIEWERS),
    ("put delete", f"{A}/variables/{{key}}/", WRITERS, {"value": "2"}),
    ("post", f"{A}/variables/{{key}}/reveal/", READERS),
    ("post", f"{A}/changes/", WRITERS, SET),
    ("get", f"{A}/revisions/", VIEWERS),
    ("get", f"{A}/revisions/{{number}}/", VIEWERS),
    ("get", f"{A}/revisions/{{number}}/diff/", VIEWERS, {"to": 0}),
    ("get", f"{A}/revisions/{{number}}/delivery/", VIEWERS),
    ("post", f"{A}/revisions/{{number}}/revert/", WRITERS),
    ("post", f"{A}/revisions/{{number}}/rollback/", WRITERS),
    ("get post", f"{A}/tokens/", OWNERS, {"name": "web", "scope": "read"}),
    ("delete", f"{A}/tokens/{{token_id}}/", OWNERS),
    ("get post", f"{A}/members/", OWNERS, {"username": "sam", "role": "owner"}),
    ("put delete", f"{A}/members/{{username}}/", OWNERS, {"role": "owner"}),
    ("get", f"{A}/stream/", READERS),
    ("post", f"{A}/reports/", READERS, {"version": 1, "instances": []}),
    ("get", f"{A}/instances/", VIEWERS),
    ("post", f"{A}/import/", WRITERS, upload),
    ("get", f"{A}/export/", READERS, {"as": "json"}),
    ("post", f"{A}/promote/", EDITORS, {"source": "staging", "dry_run": True}),
    ("get", f"{A}/groups/", VIEWERS),
    ("put delete", f"{A}/groups/{{group_id}}/", OWNERS),
    ("get", f"{A}/attached/", VIEWERS),
    ("post", f"{A}/protection/", OWNERS, {"protected": False, **WHY}),
    ("get", f"{A}/proposals/", VIEWERS),
    ("get", f"{A}/proposals/{{proposal_id}}/", VIEWERS),
    ("post", f"{A}/proposals/{{proposal_id}}/approve/", EDITORS),
    ("post", f"{A}/proposals/{{proposal_id}}/reject/", EDITORS),
    ("post", f"{A}/proposals/{{proposal_id}}/reveal/", EDITORS),
    ("get", f"{A}/rollouts/", VIEWERS),
    ("post", f"{A}/rollouts/", WRITERS, SET),
    ("get", f"{A}/rollouts/{{rollout_id}}/", VIEWERS),
    *(
        ("post", f"{A}/rollouts/{{rollout_id}}/{move}/", WRITERS)
        for move in ("pause", "resume", "promote", "abort")
    ),
    ("get", f"{A}/schedules/", VIEWERS),
    ("post", f"{A}/schedules/", WRITERS, {**SET, "duration_seconds": 60}),
    ("get", f"{A}/schedules/{{schedule_id}}/", VIEWERS),
    ("post", f"{A}/schedules/{{schedule_id}}/cancel/", WRITERS),
    ("post", f"{A}/schedules/{{schedule_id}}/end/", WRITERS),
    ("get post", f"{A}/webhooks/", OWNERS, {"url": "https://hooks.test/"}),
    ("delete", f"{A}/webhooks/{{webhook_id}}/", OWNERS),
    ("post", f"{A}/webhooks/{{webhook_id}}/test/", OWNERS),
    ("get", f"{A}/webhooks/{{webhook_id}}/deliveries/", OWNERS),
    ("post", f"{A}/webhooks/{{webhook_id}}/deliveries/{{delivery_id}}/redeliver/", OWNERS),
]

PANEL = [
    ("get", "", PEOPLE),
    ("get", "applications/", PEOPLE),
    ("get", "groups/", PEOPLE),
    ("get", "find/", PEOPLE, {"key": "SECRET"}),
    ("get", "audit/", PEOPLE),
    ("get", "audit/export/", PEOPLE),
    ("get post", "account/password/", PEOPLE),
    ("get post", "account/tokens/", PEOPLE, {"name": "laptop"}),
    ("post", "account/tokens/{token_id}/revoke/", {"owner"}),
    ("get post", "new/application/", ROOT, {"app_id": "new", "name": "New"}),
    ("get post", "new/group/", ROOT, {"app_id": "new", "name": "New"}),
    ("get post", "new/person/", ROOT),
    ("get", "people/", ROOT),
    ("get post", "people/{user_id}/", ROOT),
    ("get post", "people/{user_id}/password/", ROOT),
    ("post", "people/{user_id}/unlock/", ROOT),
    ("get post", "offboarding/{username}/", ROOT, WHY),
    ("get", f"{A}/", MEMBERS),
    ("post", f"{A}/reveal/", EDITORS, {"key": "SECRET"}),
    ("post", f"{A}/paste/", EDITORS),
    ("post", f"{A}/draft/", EDITORS),
    ("post", f"{A}/publish/", EDITORS),
    ("get", f"{A}/history/", MEMBERS),
    ("get", f"{A}/history/diff/", MEMBERS),
    ("get", f"{A}/history/{{number}}/", MEMBERS),
    ("get", f"{A}/history/{{number}}/delivery/", MEMBERS),
    ("get post", f"{A}/history/{{number}}/rollback/", EDITORS),
    ("get post", f"{A}/history/{{number}}/revert/", EDITORS),
    ("get", f"{A}/instances/", MEMBERS),
    ("get post", f"{A}/import/", EDITORS),
    ("get post", f"{A}/export/", EDITORS),
    ("get", f"{A}/stages/", MEMBERS),
    ("get post", f"{A}/promote/{{source}}/", EDITORS),
    ("get post", f"{A}/members/", OWNERS),
    ("post", f"{A}/members/change/", OWNERS, {"username": "vic", "role": "owner"}),
    ("get post", f"{A}/tokens/", OWNERS),
    ("post", f"{A}/tokens/{{token_id}}/revoke/", OWNERS),
    ("get post", f"{A}/settings/", OWNERS),
    ("get post", f"{A}/settings/archive/", OWNERS),
    ("get post", f"{A}/settings/restore/", OWNERS),
    ("get post", f"{A}/settings/delete/", OWNERS),
    ("get post", f"{A}/key/", OWNERS),
    ("get", f"{A}/groups/", MEMBERS),
    ("get post", f"{A}/groups/attach/?group=shared", OWNERS),
    ("get post", f"{A}/groups/detach/?group=shared", OWNERS),
    ("get", f"{A}/attached/", MEMBERS),
    ("post", f"{A}/protection/", OWNERS),
    ("get", f"{A}/proposals/", MEMBERS),
    ("get", f"{A}/proposals/{{proposal_id}}/", MEMBERS),
    ("post", f"{A}/proposals/{{proposal_id}}/", EDITORS, {"choice": "approve"}),
    ("get", f"{A}/rollouts/", MEMBERS),
    ("post", f"{A}/rollouts/{{rollout_id}}/", EDITORS, {"move": "pause"}),
    ("get", f"{A}/schedules/", MEMBERS),
    ("post", f"{A}/schedules/{{schedule_id}}/", EDITORS),
    ("get post", f"{A}/webhooks/", OWNERS),
    ("get post", f"{A}/webhooks/{{webhook_id}}/", OWNERS),
]

# The only answers that may hold a secret value.
REVEALING = {
    f"/api/v1/{A}/variables/{{key}}/reveal/",
    f"/api/v1/{A}/proposals/{{proposal_id}}/reveal/",
    f"/api/v1/{A}/export/",
    f"/admin/{A}/reveal/",
    f"/admin/{A}/export/",
}

# These concern only the caller's own sign-in, and have their tests in tests/envvars/signin.
SIGN_IN = [
    "login/",
    "login/cancel/",
    "login/closed/",
    "login/again/",
    "logout/",
    "second-factor/",
    "second-factor/authenticate/",
    "second-factor/reauthenticate/",
    "second-factor/totp/activate/",
    "second-factor/totp/deactivate/",
    "second-factor/recovery-codes/",
    "second-factor/recovery-codes/generate/",
    "second-factor/recovery-codes/download/",
    "oidc/",
    "oidc/cancelled/",
    "oidc/{provider_id}/login/",
    "oidc/{provider_id}/callback/",
]
