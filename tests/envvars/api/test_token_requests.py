"""A token's request skips the middleware of logins, and nothing else."""

import pytest

VARIABLES = "/api/v1/applications/shop/variables/"


@pytest.mark.parametrize("path", [VARIABLES, f"{VARIABLES}ABSENT/", f"{VARIABLES}no/route/"])
def test_answer_is_the_same_as_for_a_login_but_varies_by_no_cookie(editor, client_of, path):
    by_token, by_login = editor.get(path), client_of(editor).get(path)
    assert (by_token.status_code, by_token.content) == (by_login.status_code, by_login.content)
    assert {**by_token.headers, "Vary": ""} == {**by_login.headers, "Vary": ""}
    assert by_token["X-Frame-Options"] == "DENY"
    assert "Cookie" not in by_token.get("Vary", "")


def test_foreign_host_is_refused(editor):
    assert editor.get(VARIABLES, headers={"Host": "elsewhere.example"}).status_code == 400


@pytest.mark.parametrize("header", ["Bearer wrong", "Basic dXNlcg==", " "])
def test_login_does_not_make_up_for_a_bad_token(editor, client_of, header):
    answer = client_of(editor).get(VARIABLES, headers={"Authorization": header})
    assert answer.status_code == 401


@pytest.mark.parametrize(("accept", "status"), [("*/*", 200), ("text/*", 406)])
def test_accept_header_is_honoured(editor, accept, status):
    answer = editor.get(VARIABLES, headers={"Accept": accept})
    assert answer.status_code == status
    assert answer["Content-Type"].endswith("json")
