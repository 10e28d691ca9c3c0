"""Waiting until the instances have a revision."""

import time
from collections.abc import Mapping, Sequence

from hyac_cli import output
from hyac_cli.client import Client, Document, app_route
from hyac_cli.exits import Code, Failure

# The server answers as soon as all have it. This only paces the progress line.
_PROGRESS_SECONDS = 1.0


def wait(
    client: Client, revisions: Mapping[str, int], timeout: float, *, fresh: bool = True
) -> list[Document]:
    """One delivery for each application. Unless `fresh`, the instances live now are judged."""
    from rich.text import Text

    deadline = time.monotonic() + timeout
    deliveries = []
    with output.console(stderr=True).status("Waiting for the instances") as progress:
        for app_id, revision in revisions.items():
            while True:
                left = max(0.0, min(deadline - time.monotonic(), _PROGRESS_SECONDS))
                delivery = _ask(client, app_id, revision, left, fresh)
                if delivery["state"] != "pending" or time.monotonic() >= deadline:
                    break
                tally = f"{delivery['applied']} of {delivery['expected']} instances"
                progress.update(Text(output.clean(f"{app_id}: {tally} have revision {revision}")))
            deliveries.append({"app_id": app_id, **delivery})
    return deliveries


def _ask(client: Client, app_id: str, revision: int, seconds: float, fresh: bool) -> Document:
    path = app_route(app_id, "revisions", revision, "delivery")
    try:
        answer: Document = client.get(
            path, wait=round(seconds, 3), expect=None if fresh else "live"
        )
    except Failure as failure:
        # The write stands, so this must not end as if it had been refused.
        return unknown(f"Delivery of revision {revision} is unknown. {failure.message}")
    return answer


def unknown(detail: str) -> Document:
    return {"state": "unknown", "detail": detail}


def verdict(deliveries: Sequence[Document]) -> Code | None:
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
        for instance in delivery.get("restart_needed", ()):
            keys = output.names(instance["restart_needed"])
            stale = f"{_name(instance)} has not read {keys} since the change."
            output.warn(f"{stale} If it reads only at start-up, it needs a restart.")
        for instance in delivery.get("refused", ()):
            keys = output.names(instance["refused"])
            output.warn(f"{_name(instance)} refused {keys}. Its watcher needs --allow-key.")


def _name(instance: Document) -> str:
    return f"{instance['hostname']} pid {instance['pid']}"
