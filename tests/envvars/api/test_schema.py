from django.core.management import call_command

from tests.fixtures import SHOP


def test_the_schema_is_valid_and_describes_every_view_without_a_warning(tmp_path):
    schema = tmp_path / "schema.yaml"

    call_command("spectacular", validate=True, fail_on_warn=True, file=str(schema))

    assert "/api/v1/applications/{app_id}/changes/" in schema.read_text()


def test_a_frontend_on_another_origin_may_read_the_name_of_a_download(editor, settings):
    settings.CORS_ALLOWED_ORIGINS = ["https://app.example.org"]
    for path in f"{SHOP}/export/?as=dotenv", "/api/v1/audit/export/":
        answer = editor.get(path, HTTP_ORIGIN="https://app.example.org")
        assert answer["Content-Disposition"].startswith("attachment; filename=")
        assert "Content-Disposition" in answer["Access-Control-Expose-Headers"].split(", ")
