def test_django_under_gunicorn_fails_no_request(change_logins):
    assert change_logins("django") == []


def test_fastapi_with_pydantic_settings_fails_no_request(change_logins):
    assert change_logins("fastapi") == []
