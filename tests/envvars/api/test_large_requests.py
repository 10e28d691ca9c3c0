import json

import pytest

from envvars.web.api.parsing import Verbatim
from tests.fixtures import SHOP, published

NUMBERS = json.dumps({"unset": [1] * 600_000})


def post(caller, route, text):
    return caller.post(f"{SHOP}/{route}/", text, content_type="application/json")


@pytest.mark.parametrize("route", ["changes", "rollouts", "schedules"])
def test_rights_come_first_then_length_and_only_then_items(app_token, editor, monkeypatch, route):
    monkeypatch.delattr(Verbatim, "to_internal_value")

    assert post(app_token("read"), route, NUMBERS).status_code == 403
    errors = post(editor, route, NUMBERS).json()["errors"]
    assert errors == [{"field": "unset", "detail": "This has at most 2000 items."}]


def test_a_list_inside_an_edit_is_measured_first_too(editor):
    answer = editor.post(f"{SHOP}/changes/", {"set": {"A": {"choices": [1] * 5000}}}).json()
    assert answer["errors"] == [{"field": "set.A.choices", "detail": "This has at most 50 items."}]


def test_errors_are_capped_in_number_and_the_rest_are_counted(editor):
    answer = editor.post(f"{SHOP}/changes/", {"unset": [1] * 2000}).json()
    assert len(answer["errors"]) == 100
    assert "1997 more" in answer["detail"]


def test_a_full_application_fits_however_json_escapes_its_letters(editor):
    values = {f"K{number}": "é" * 32_760 for number in range(16)}
    assert post(editor, "changes", json.dumps({"set": values})).status_code == 200
    assert published() == values
