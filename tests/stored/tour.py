"""Using every feature of a running stack once, so that each collection gets a row."""

from datetime import UTC, datetime, timedelta

from tests.support.waiting import wait_until


def tour(api, value, receiver):
    """`value(name)` gives each value. Returns the credentials that were handed out, by name."""
    shop, shared, live = "shop", "shared", "live"
    handed_out = {}

    def post(app_id, route, body=None, **options):
        return api.call("POST", f"applications/{app_id}/{route}/", body or {}, **options)

    api.create_application({"FROM_GROUP": value("group")}, app_id=shared, kind="group")
    api.create_application({"SECRET": value("first"), "GONE": value("gone")}, app_id=shop)
    api.call("PUT", f"applications/{shop}/groups/{shared}/", {})
    hook = post(shop, "webhooks", {"url": f"{receiver.url}?key={value('hook')}"})
    handed_out["webhook"] = hook["secret"]
    handed_out["retired key"] = post(shop, "key/reveal")["app_key"]
    post(shop, "key/rotate")
    post(shop, "key/finish")
    handed_out["key"] = post(shop, "key/reveal")["app_key"]
    post(shop, "key/rotate")

    changes = {
        "SECRET": value("second"),
        "PLAIN": {"value": value("plain"), "secret": False},
        "TEMPLATE": {"value": value("template") + "${SECRET}", "template": True},
    }
    post(shop, "changes", {"set": changes, "unset": ["GONE"]}, headers={"Idempotency-Key": "1"})
    file = {"file": (".env", f"IMPORTED={value('imported')}\n")}
    api.call("POST", f"applications/{shop}/import/", files=file)
    later = (datetime.now(UTC) + timedelta(days=7)).isoformat()
    post(shop, "schedules", {"set": {"LATER": value("scheduled")}, "at": later})
    post(shop, "rollouts", {"set": {"CANARY": value("canary")}})

    api.create_application({"SECRET": value("live")}, app_id=live)
    post(live, "protection", {"protected": True})
    post(live, "changes", {"set": {"SECRET": value("proposed")}, "reason": "To review"})

    handed_out["token"] = api.create_token(shop, "write")["token"]
    revoked = api.create_token(shop)
    api.call("DELETE", f"applications/{shop}/tokens/{revoked['id']}/")
    handed_out["revoked token"] = revoked["token"]
    wait_until(lambda: receiver.requests)
    return handed_out
