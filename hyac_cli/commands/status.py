"""`status` and `where`."""

from typing import Annotated

from typer import Exit, Option, Typer

from hyac_cli import delivery, options, output
from hyac_cli.client import Client, Document, app_route, route
from hyac_cli.exits import Code

app = Typer()

Check = Annotated[
    bool, Option("--check", help="Exit with 11 unless every instance uses the latest revision.")
]
_EFFECT_STYLES = {"in_use": "green", "failed": "red"}


@app.command()
def status(app_id: options.AppId, check: Check = False, as_json: options.Json = False) -> None:
    """Show each live instance, whether it is current, and whether it uses what it has."""
    client = Client()
    pages = list(client.pages(app_route(app_id, "instances"), limit=1000))
    fleet = {name: pages[-1][name] for name in ("state", "revision", "epoch")}
    instances = [instance for page in pages for instance in page["results"]]
    # The list lacks those that have fallen silent, so the server judges.
    proof = delivery.ask(client, app_id, fleet["revision"], expect="running") if check else None
    if as_json:
        output.emit({**fleet, "instances": instances, **({"delivery": proof} if proof else {})})
    elif fleet["state"] == "known":
        output.table(
            ["HOST", "PID", "REVISION", "EFFECT", "LABELS", "ATTENTION"],
            (_instance_row(instance, fleet) for instance in instances),
        )
        current = sum(_is_current(instance, fleet) for instance in instances)
        tally = f"{current} of {output.count(len(instances), 'live instance')} current"
        output.say(f"{app_id} is at revision {fleet['revision']}: {tally}.", "bold")
    if proof:
        if not as_json:
            delivery.show_effect(proof)
        raise Exit(delivery.verdict([proof], in_use=True) or 0)
    if fleet["state"] != "known":
        output.warn("The instances are unknown, as the server cannot read their reports.")
        raise Exit(Code.UNCONFIRMED)


def _is_current(instance: Document, fleet: Document) -> bool:
    return bool(instance["epoch"] == fleet["epoch"] and instance["revision"] >= fleet["revision"])


def _instance_row(instance: Document, fleet: Document) -> list[output.Cell]:
    effect = instance.get("effect", "unknown")
    troubles = {
        "restart needed for": instance["restart_needed"] if effect == "unknown" else [],
        "refused": instance["refused"],
        "callback failed:": instance["callback_failures"],
    }
    attention = [f"{what} {output.names(found)}" for what, found in troubles.items() if found]
    attention += filter(None, [instance.get("effect_cause"), delivery.keys_not_in_use(instance)])
    revision = str(instance["revision"])
    return [
        instance["hostname"],
        instance["pid"],
        (revision, "green") if _is_current(instance, fleet) else (f"{revision} (behind)", "red"),
        (effect.replace("_", " "), _EFFECT_STYLES.get(effect, "yellow")),
        " ".join(f"{name}={value}" for name, value in instance["labels"].items()),
        ("; ".join(attention), "yellow"),
    ]


@app.command()
def where(
    key: str,
    contains: Annotated[bool, Option("--contains", help="Match part of a key, any case.")] = False,
    app_id: Annotated[str, Option("--app-id", "-a", help="Only in this application.")] = "",
    as_json: options.Json = False,
) -> None:
    """Find the applications that have a key, and the instances that read it."""
    matches = Client().rows(route("search"), key=key, contains=contains, app_id=app_id)
    if as_json:
        output.emit(matches)
    else:
        output.table(
            ["APPLICATION", "STAGE", "KEY", "VALUE", "FROM", "READ BY"],
            (
                [
                    m["app_id"],
                    m["stage"],
                    m["key"],
                    output.brief(m["value"]),
                    m["group"],
                    _use(m),
                ]
                for m in matches
            ),
            empty="None of your applications has such a key.",
        )
    if not matches:
        raise Exit(Code.NOT_FOUND)


def _use(match: Document) -> str:
    lines = [_readers(match)]
    if through := match.get("through"):
        lines.append(f"used in {output.names(through)}")
    for each in match.get("not_in_use", [])[:3]:
        place = f", read at {each['read_at']}" if each["read_at"] else ""
        lines.append(f"{each['effect']} on {each['hostname']} pid {each['pid']}{place}")
    return "; ".join(lines)


def _readers(match: Document) -> str:
    use = match["use"]
    if match["kind"] == "group":
        return "(a group)"
    if use is None or not use["instances"]:
        return "no live instances" if use else "unknown"
    readers = [f"{reader['hostname']} pid {reader['pid']}" for reader in use["readers"]]
    untracked = f" ({use['untracked']} cannot tell)" if use["untracked"] else ""
    tally = f"{len(readers)} of {use['instances']}{untracked}"
    return f"{tally}: {output.names(readers)}" if readers else tally
