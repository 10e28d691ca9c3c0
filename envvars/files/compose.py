"""The `environment` of one service in a Compose file."""

import re
from dataclasses import replace

from envvars.files.managers import Entries, Fields
from envvars.files.parsed import BadFile, Parsed, checked_key
from envvars.files.trees import NOTHING, Node

_SERVICE_NAME = re.compile(r"[\w.-]{1,63}")
_MOST_NAMED = 20
_DOLLAR = re.compile(r"\$(?:\$|([{A-Za-z_]))")
_RESOLVE = "Import what `docker compose config --format json` prints"


def recognise(fields: Fields) -> bool:
    services = fields.get("services", NOTHING)
    return any(service.kind == "mapping" for _, service in services.pairs())


def entries(fields: Fields, parsed: Parsed, chosen: str) -> Entries:
    services = {name: _merged(node) for name, node in _merged(fields["services"]).items()}
    service = services[_choose(services, chosen)]
    for name in ("env_file", "extends"):
        if name in service:
            cause = f"what {name} brings is left out. {_RESOLVE}, to have it too"
            parsed.warn(service[name].place(name), cause)
    for number, (key, value) in enumerate(_pairs(service["environment"]), start=1):
        place = value.place(f"entry {number}")
        from_host = value.kind in ("null", "blank") or any(_DOLLAR.findall(value.text))
        if from_host:
            cause = f"Compose fills in {checked_key(place, key)} from its host. {_RESOLVE}"
            raise BadFile(place, cause)
        yield place, Node("text", key), replace(value, text=value.text.replace("$$", "$"))


def _choose(services: dict[str, Fields], chosen: str) -> str:
    names = [name for name, service in services.items() if "environment" in service]
    if not names:
        raise BadFile("", f"no service of this Compose file has an environment. {_RESOLVE}")
    if chosen in names or (not chosen and len(names) == 1):
        return chosen or names[0]
    shown = ", ".join(list(filter(_SERVICE_NAME.fullmatch, names))[:_MOST_NAMED])
    raise BadFile("", f"name the service (--service) whose environment to import, one of: {shown}")


def _pairs(environment: Node) -> list[tuple[str, Node]]:
    if environment.kind == "text":
        raise BadFile(environment.place(""), "an environment is a mapping, or a list of KEY=value")
    if environment.kind != "list":
        return list(_merged(environment).items())
    pairs = []
    for item in environment.children:
        if item.kind != "text":
            raise BadFile(item.place(""), "this is not KEY=value. Put the whole item in quotes")
        key, equals, value = item.text.partition("=")
        pairs.append((key, replace(item, kind="text" if equals else "null", text=value)))
    return pairs


def _merged(mapping: Node) -> Fields:
    """With what `<<: *anchor` brings. A mapping's own keys win, and then the earlier anchor's."""
    own = mapping.fields()
    merge = own.pop("<<", NOTHING)
    inherited: Fields = {}
    for source in reversed(merge.children if merge.kind == "list" else [merge]):
        if source.kind == "mapping":
            inherited.update(_merged(source))
    return inherited | own
