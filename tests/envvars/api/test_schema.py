from django.core.management import call_command


def test_the_schema_is_valid_and_describes_every_view_without_a_warning(tmp_path):
    schema = tmp_path / "schema.yaml"

    call_command("spectacular", validate=True, fail_on_warn=True, file=str(schema))

    assert "/api/v1/applications/{app_id}/changes/" in schema.read_text()
