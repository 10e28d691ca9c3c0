"""Waiting until the instances have a revision, or use it."""

import time
from collections.abc import Mapping, Sequence

from hyac_cli import output
from hyac_cli.client import Client, Document, app_route
from hyac_cli.exits import Code, Failure

# The server answers as soon as all have it. This only paces the progress line.
_PROGRESS_SECONDS = 1.0


def wait(
    client: Client,
    revisions: Mapping[str, int],
    timeout: float,
    *,
    fresh: bool = True,
    in_use: bool = False,
) -> list[Document]:
    """One delivery for each application. Unless `fresh`, the instances live now are judged."""
    deadline = time.monotonic() + timeout
    query = {"expect": None if fresh else "live", "until": "in_use" if in_use else None}
    deliveries = []
    with output.progress("Waiting for the instances") as update:
        for app_id, revision in revisions.items():
            while True:
                left = max(0.0, min(deadline - time.monotonic(), _PROGRESS_SECONDS))
                delivery = ask(client, app_id, revision, wait=round(left, 3), **query)
                if not _may_change(delivery, in_use) or time.monotonic() >= deadline:
                    break
                update(f"{app_id}: {_tally(delivery, in_use)}")
            deliveries.append({"app_id": app_id, **delivery})
    return deliveries


def _may_change(delivery: Document, in_use: bool) -> bool:
    # A server of an earlier release says nothing of effects.
    return not delivery.get("effect_final", True) if in_use else delivery["state"] == "pending"


def _tally(delivery: Document, in_use: bool) -> str:
    revision = f"revision {delivery['revision']}"
    if in_use:
        counts = delivery["effects"]
        return f"{counts['in_use']} of {sum(counts.values())} instances use {revision}"
    return f"{delivery['applied']} of {delivery['expected']} instances have {revision}"


def ask(client: Client, app_id: str, revision: int, **query: object) -> Document:
    path = app_route(app_id, "revisions", revision, "delivery")
    try:
        answer: Document = client.get(path, **query)
    except Failure as failure:
        # The write stands, so this must not end as if it had been refused.
        stored = f"Revision {revision} is stored, but its delivery is unknown."
        return unknown(f"{stored} {failure.message}")
    return answer


def unknown(detail: str) -> Document:
    return {"state": "unknown", "detail": detail, "effect": "unknown"}


def verdict(deliveries: Sequence[Document], *, in_use: bool = False) -> Code | None:
    if in_use:
        return (
            None if {each.get("effect") for each in deliveries} == {"in_use"} else Code.NOT_IN_USE
        )
    states = {delivery["state"] for delivery in deliveries}
    if states == {"delivered"}:
        return None
    return Code.BEHIND if "pending" in states else Code.UNCONFIRMED


def show(deliveries: Sequence[Document]) -> None:
    for delivery in deliveries:
        prefix = f"{delivery['app_id']}: " if len(deliveries) > 1 and "app_id" in delivery else ""
        delivered = delivery["state"] == "delivered"
        output.say(
            prefix + delivery["detail"], "green" if delivered else "red", stderr=not delivered
        )
        for instance in delivery.get("behind", ()):
            where = f"at revision {instance['revision']} ({instance['why']})"
            output.say(f"  {_name(instance)} is {where}", stderr=True)
        if any(delivery.get("effects", {}).values()):
            show_effect(delivery, prefix)
        for instance in delivery.get("restart_needed", ()):
            # All that a watcher of an earlier release can tell.
            if instance.get("effect", "unknown") == "unknown":
                keys = output.names(instance["restart_needed"])
                stale = f"{_name(instance)} has not read {keys} since the change."
                output.warn(f"{stale} If it reads only at start-up, it needs a restart.")
        for instance in delivery.get("refused", ()):
            keys = output.names(instance["refused"])
            output.warn(f"{_name(instance)} refused {keys}. Its watcher needs --allow-key.")


def show_effect(delivery: Document, prefix: str = "") -> None:
    """Instances that have the same trouble are named together, and advice is given once."""
    findings = delivery.get("not_in_use")
    if not findings:
        proven = delivery.get("effect") == "in_use"
        detail = delivery.get("effect_detail") or delivery["detail"]
        output.say(prefix + detail, "green" if proven else "red", stderr=not proven)
        return
    counts = ", ".join(
        f"{n} {each.replace('_', ' ')}" for each, n in delivery["effects"].items() if n
    )
    heading = f"Revision {delivery['revision']} is not known to be in use everywhere: {counts}."
    output.say(prefix + heading, "yellow", stderr=True)
    troubles: dict[str, list[str]] = {}
    for each in findings:
        trouble = ". ".join(filter(None, [each["effect_cause"], keys_not_in_use(each)]))
        troubles.setdefault(f"{each['effect']}: {trouble}", []).append(_name(each))
    for trouble, names in troubles.items():
        output.say(f"  {output.names(names)}: {trouble}.", stderr=True)
    for advice in dict.fromkeys(each["advice"] for each in findings if each["advice"]):
        output.say(f"  {advice}", stderr=True)


def keys_not_in_use(instance: Document) -> str:
    places = instance.get("read_at", {})
    keys = dict.fromkeys([*instance.get("stale", ()), *instance.get("effect_keys", ())])
    return output.names(
        [f"{key} (read at {places[key]})" if key in places else key for key in keys]
    )


def _name(instance: Document) -> str:
    return f"{instance['hostname']} pid {instance['pid']}"
