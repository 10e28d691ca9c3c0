"""A generated client is only as true as the schema: each route's answer is held to it."""

from jsonschema import Draft202012Validator

from tests.hyac_site.routes.test_access import attempt, rows
from tests.hyac_site.routes.world import furnish


def exact(node):
    """OpenAPI as JSON Schema, in which an object has no fields but those that are named."""
    if isinstance(node, list):
        return [exact(each) for each in node]
    if not isinstance(node, dict):
        return node
    made = {name: exact(each) for name, each in node.items()}
    if made.get("type") == "object":
        made.setdefault("additionalProperties", False)
    return {"anyOf": [{"type": "null"}, made]} if made.pop("nullable", False) else made


def test_each_answer_has_the_fields_and_types_that_the_schema_gives(root, owner, editor, person):
    names = furnish(root, person("author", shop="editor"))
    schema = exact(root.get("/api/v1/schema/", HTTP_ACCEPT="application/json").json())
    wrong, checked = [], 0

    for method, route, _, data in rows("/api/v1/"):
        if route not in schema["paths"] or route.endswith(("/stream/", "/logout/")):
            continue
        answer, _ = attempt(root, method, route.format_map(names), data)
        responses = schema["paths"][route][method]["responses"]
        declared = responses.get(str(answer.status_code))
        if not declared and answer.status_code < 400:
            wrong.append(f"{method} {route}: {answer.status_code} is not declared")
        elif "json" in (media := answer.get("Content-Type", "").partition(";")[0]):
            body = (declared or responses["default"])["content"][media]["schema"]
            validator = Draft202012Validator({**body, "components": schema["components"]})
            for error in validator.iter_errors(answer.json()):
                wrong.append(f"{method} {route} {error.json_path}: {error.message[:200]}")
            checked += answer.status_code < 400

    assert not wrong, "\n".join(wrong)
    assert checked > 50
