from hyac_site.stack.files import read_variables, update_variables


def test_update_keeps_the_lines_that_the_user_added(tmp_path):
    file = tmp_path / "server.env"
    file.write_text("# Mine\nHYAC_LOG_LEVEL='DEBUG'\nHYAC_PUBLIC_URL=old")
    update_variables(file, {"HYAC_PUBLIC_URL": "http://new/?a=b"})
    assert file.read_text() == "# Mine\nHYAC_LOG_LEVEL='DEBUG'\nHYAC_PUBLIC_URL=http://new/?a=b\n"
    assert read_variables(file)["HYAC_PUBLIC_URL"] == "http://new/?a=b"
