"""Finding variables in JSON or YAML, by its shape."""

import base64

from envvars.files import compose, managers
from envvars.files.parsed import BadFile, Parsed, checked_key
from envvars.files.trees import NOTHING, Node
from runtime_watcher.protocol.limits import key_problem

MAX_OBJECTS = 100
_OBJECT_FIELDS = "apiVersion kind metadata type immutable data binaryData stringData".split()
_SHAPES = (
    "The known shapes are a flat object, a list of keys with values, a Kubernetes Secret or "
    "ConfigMap, a Compose file, and what `vault kv get -format=json`, `aws secretsmanager "
    "get-secret-value`, `aws ssm get-parameters-by-path`, `doppler secrets --json` and "
    "`infisical export --format=json` print"
)
_HIDDEN_BY_INFISICAL = "<hidden-by-infisical>"


def read(documents: list[Node], service: str = "") -> Parsed:
    """`service` chooses among those of a Compose file."""
    parsed = Parsed()
    objects = list(documents)
    for node in objects:
        if len(objects) > MAX_OBJECTS:
            raise BadFile("", f"a file has at most {MAX_OBJECTS} documents or Kubernetes objects")
        kind, fields = _kubernetes_kind(node), node.fields()
        if kind == "List":
            objects += fields.get("items", NOTHING).children
        elif kind:
            _read_object(parsed, kind, node)
        elif node.kind == "list":
            _read_pairs(parsed, node)
        elif manager := managers.recognise(fields):
            _add_all(parsed, manager(fields, parsed))
        elif compose.recognise(fields):
            _add_all(parsed, compose.entries(fields, parsed, service))
        else:
            _read_flat(parsed, node)
    if parsed.warnings and not parsed.variables and any(map(_kubernetes_kind, documents)):
        raise BadFile("", "the file has no object whose kind is exactly Secret or ConfigMap")
    return parsed


def _kubernetes_kind(node: Node) -> str | None:
    fields = node.fields()
    # Variables may be called apiVersion and kind, but then nothing beside them is nested.
    nested = any(value.kind in ("mapping", "list") for value in fields.values())
    return fields["kind"].text if nested and fields.keys() >= {"apiVersion", "kind"} else None


def _read_object(parsed: Parsed, kind: str, node: Node) -> None:
    if kind not in ("Secret", "ConfigMap"):
        parsed.warn(node.place("An object"), "this is no Secret or ConfigMap, so it is skipped")
        return
    fields = _single_fields(node, "An object")
    for name, _ in node.pairs():
        if name.text not in _OBJECT_FIELDS:
            cause = f"a {kind} has no such field. Variables go under data or stringData, indented"
            raise BadFile(name.place("An object"), cause)
    _read_mapping(parsed, fields.get("data", NOTHING), encoded=kind == "Secret")
    _read_mapping(parsed, fields.get("binaryData", NOTHING), encoded=True)
    _read_mapping(parsed, fields.get("stringData", NOTHING))


def _read_mapping(parsed: Parsed, node: Node, encoded: bool = False) -> None:
    if node.kind in ("text", "list"):
        cause = "expected keys with their values. If this is a file of KEY=value, read it as dotenv"
        raise BadFile(node.place(""), cause)
    _add_all(parsed, managers.numbered(node), encoded)


def _read_flat(parsed: Parsed, node: Node) -> None:
    for place, name, value in managers.numbered(node):
        if value.kind in ("mapping", "list"):
            key = name.text.strip()
            subject = "this value" if key_problem(key) else key
            raise BadFile(place, f"{subject} is nested, and a variable's value is text. {_SHAPES}")
    _read_mapping(parsed, node)


def _read_pairs(parsed: Parsed, node: Node) -> None:
    for number, item in enumerate(node.children, start=1):
        place = item.place(f"entry {number}")
        fields = _single_fields(item, place)
        key = fields.get("key") or fields.get("name")
        if not key or "value" not in fields:
            cause = "each item of a list needs a 'key' (or 'name') and a 'value'"
            raise BadFile(place, f"{cause}. {_SHAPES}")
        _add(parsed, place, key, fields["value"])
        if fields["value"].text == _HIDDEN_BY_INFISICAL:
            raise BadFile(place, "Infisical hid this value. Export as someone who may read it")
        if fields.get("type", NOTHING).text == "personal":
            cause = "is a personal override. For the shared one, add --secret-overriding=false"
            parsed.warn(place, f"{key.text.strip()} {cause}")


def _single_fields(node: Node, place: str) -> dict[str, Node]:
    """A second `name` or `data` would take the place of the first, and lose its variables."""
    fields: dict[str, Node] = {}
    for name, value in node.pairs():
        if name.text in fields:
            cause = "this field is given twice. Remove one, or start a new item before it"
            raise BadFile(name.place(place), cause)
        fields[name.text] = value
    return fields


def _add_all(parsed: Parsed, entries: managers.Entries, encoded: bool = False) -> None:
    for place, name, value in entries:
        _add(parsed, place, name, value, encoded)


def _add(parsed: Parsed, place: str, name: Node, value: Node, encoded: bool = False) -> None:
    key = checked_key(place, name.text.strip())
    if value.kind == "null":
        raise BadFile(place, f'{key} is null. Write "" for an empty value, or leave it out')
    if value.kind in ("mapping", "list"):
        raise BadFile(place, f"{key} is nested. A value is text, so put it in quotes")
    if value.kind == "blank":
        parsed.warn(place, f"{key} has no value, and is read as empty")
    if value.joined and not encoded:
        parsed.warn(place, f"the lines of {key} are joined into one. To keep them, write {key}: |")
    parsed.add(place, key, _decoded(place, key, value.text) if encoded else value.text)


def _decoded(place: str, key: str, text: str) -> str:
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        cause = f"{key} is not the base64 of UTF-8 text. Plain text belongs under stringData"
        raise BadFile(place, cause) from None
