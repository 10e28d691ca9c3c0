"""Finding variables in JSON or YAML: a flat object, a list of pairs, or Kubernetes objects."""

import base64

from envvars.files import trees
from envvars.files.parsed import BadFile, Parsed
from envvars.files.trees import Node

MAX_OBJECTS = 100
_MAX_PAIR_FIELDS = 20
_OBJECT_FIELDS = "apiVersion kind metadata type immutable data binaryData stringData".split()
_NOTHING = Node("blank")


def read_json(text: str) -> Parsed:
    return _read(trees.of_json(text))


def read_yaml(text: str) -> Parsed:
    return _read(trees.of_yaml(text))


def _read(documents: list[Node]) -> Parsed:
    parsed = Parsed()
    objects = list(documents)
    for node in objects:
        if len(objects) > MAX_OBJECTS:
            raise BadFile("", f"a file has at most {MAX_OBJECTS} documents or Kubernetes objects")
        kind = _kubernetes_kind(node)
        if kind == "List":
            objects += node.fields().get("items", _NOTHING).children
        elif kind:
            _read_object(parsed, kind, node)
        elif node.kind == "list":
            _read_pairs(parsed, node)
        else:
            _read_mapping(parsed, node)
    if parsed.warnings and not parsed.variables:
        raise BadFile("", "the file has no object whose kind is exactly Secret or ConfigMap")
    return parsed


def _kubernetes_kind(node: Node) -> str | None:
    fields = node.fields()
    # Variables may be called apiVersion and kind, but then nothing beside them is nested.
    nested = any(value.kind in ("mapping", "list") for value in fields.values())
    return fields["kind"].text if nested and fields.keys() >= {"apiVersion", "kind"} else None


def _read_object(parsed: Parsed, kind: str, node: Node) -> None:
    if kind not in ("Secret", "ConfigMap"):
        parsed.warn(_place(node, "An object"), "this is no Secret or ConfigMap, so it is skipped")
        return
    fields = _single_fields(node, "An object")
    for name, _ in node.pairs():
        if name.text not in _OBJECT_FIELDS:
            cause = f"a {kind} has no such field. Variables go under data or stringData, indented"
            raise BadFile(_place(name, "An object"), cause)
    _read_mapping(parsed, fields.get("data", _NOTHING), encoded=kind == "Secret")
    _read_mapping(parsed, fields.get("binaryData", _NOTHING), encoded=True)
    _read_mapping(parsed, fields.get("stringData", _NOTHING))


def _read_mapping(parsed: Parsed, node: Node, encoded: bool = False) -> None:
    if node.kind in ("text", "list"):
        cause = "expected keys with their values. If this is a file of KEY=value, read it as dotenv"
        raise BadFile(_place(node, ""), cause)
    for number, (key, value) in enumerate(node.pairs(), start=1):
        _add(parsed, _place(key, f"entry {number}"), key, value, encoded)


def _read_pairs(parsed: Parsed, node: Node) -> None:
    for number, item in enumerate(node.children, start=1):
        place = _place(item, f"entry {number}")
        fields = _single_fields(item, place) if len(item.children) <= 2 * _MAX_PAIR_FIELDS else {}
        key = fields.get("key") or fields.get("name")
        if not key or "value" not in fields:
            raise BadFile(place, "each item of a list needs a 'key' (or 'name') and a 'value'")
        _add(parsed, place, key, fields["value"])


def _single_fields(node: Node, place: str) -> dict[str, Node]:
    """A second `name` or `data` would take the place of the first, and lose its variables."""
    fields: dict[str, Node] = {}
    for name, value in node.pairs():
        if name.text in fields:
            cause = "this field is given twice. Remove one, or start a new item before it"
            raise BadFile(_place(name, place), cause)
        fields[name.text] = value
    return fields


def _add(parsed: Parsed, place: str, name: Node, value: Node, encoded: bool = False) -> None:
    key = name.text.strip()
    Parsed().add(place, key, "")  # Only a valid key may be named below.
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


def _place(node: Node, otherwise: str) -> str:
    return f"line {node.line}" if node.line else otherwise
