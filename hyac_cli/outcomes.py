"""The end of every command that changes variables: show the outcome, and wait if asked."""

import typer

from hyac_cli import delivery, diffs, output
from hyac_cli.client import Client, Document, app_route
from hyac_cli.exits import Code, Failure


def finish(
    client: Client,
    app_id: str,
    outcome: Document,
    *,
    as_json: bool,
    wait: bool = False,
    in_use: bool = False,
    timeout: float = 0,
    extra: Document | None = None,
) -> None:
    """Under --json this prints the outcome, with `extra` and, after waiting, `deliveries`."""
    if not as_json:
        show(app_id, outcome)
    document, code = {**outcome, **(extra or {})}, None
    wait = wait or in_use
    if wait and outcome["proposal"]:
        code = Code.NEEDS_REVIEW
    elif wait and not outcome["dry_run"]:
        document["deliveries"] = _deliveries(client, app_id, outcome, timeout, in_use)
        code = delivery.verdict(document["deliveries"], in_use=in_use)
    if as_json:
        output.emit(document)
    else:
        delivery.show(document.get("deliveries", ()))
    if code:
        raise typer.Exit(code)


def show(app_id: str, outcome: Document) -> None:
    diffs.show(outcome["changes"])
    for warning in outcome["warnings"]:
        output.warn(warning)
    reached = [application["app_id"] for application in outcome["affected"]]
    if unseen := outcome["affected_unseen"]:
        reached.append(f"{unseen} in which you have no role")
    if reached:
        output.say(f"Affected applications: {output.names(reached, 20)}.")
    output.say(_summary(app_id, outcome), "bold")


def _summary(app_id: str, outcome: Document) -> str:
    changes = output.count(len(outcome["changes"]), "change")
    if outcome["proposal"]:
        return f"Not applied yet: this is proposal {outcome['proposal']}, which needs approval."
    if outcome["dry_run"]:
        review = " It would need approval." if outcome["needs_review"] else ""
        return f"Dry run: {changes} to {app_id}. Nothing was changed.{review}"
    if not outcome["changes"]:
        return f"No variable changed. {app_id} is at revision {outcome['revision']}."
    return f"{app_id} is at revision {outcome['revision']}: {changes}."


def _deliveries(
    client: Client, app_id: str, outcome: Document, timeout: float, in_use: bool
) -> list[Document]:
    revisions = {member["app_id"]: member["revision"] for member in outcome["affected"]}
    unseen = outcome["affected_unseen"]
    fresh = bool(outcome["changes"])
    if not revisions and not unseen:
        found = delivery.wait(
            client, {app_id: outcome["revision"]}, timeout, fresh=fresh, in_use=in_use
        )
        if found[0]["state"] != "unknown":
            return found
        # A group has no instances of its own, and a repeated write to it affects nobody.
        revisions, unseen = _attached(client, app_id)
        if not revisions and not unseen:
            return found
        fresh = False
    found = delivery.wait(client, revisions, timeout, fresh=fresh, in_use=in_use)
    if unseen:
        others = output.count(unseen, "application")
        found.append(delivery.unknown(f"Delivery is unknown for {others} where you have no role."))
    return found


def _attached(client: Client, app_id: str) -> tuple[dict[str, int], int]:
    """The revision of each application that has this group, and how many more are hidden."""
    try:
        pages = list(client.pages(app_route(app_id, "attached"), limit=1000))
        app_ids = [row["app_id"] for page in pages for row in page["results"]]
        revisions = {each: client.get(app_route(each))["revision"] for each in app_ids}
    except Failure:
        return {}, 0
    return revisions, pages[0]["unseen"]
