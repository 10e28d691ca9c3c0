from playwright.sync_api import expect

from tests.fixtures import published
from tests.support.panel import log_in


def choose(page, text):
    page.set_input_files("[name=file]", {"name": ".env", "mimeType": "text/plain", "buffer": text})
    page.get_by_role("button", name="Preview").click()


def test_a_file_is_refused_mended_previewed_imported_and_exported(page, server, editor):
    editor.write(OLD="1")
    log_in(page, server, "ed", to="/admin/applications/shop/import/")
    page.get_by_label("Delete the variables").check()

    choose(page, b'A=1\r\nCERT="hunter2\r\n')
    expect(page.get_by_role("alert")).to_contain_text("Line 2: the quote opened for CERT")
    choose(page, b'A=1#2\r\nCERT="hunter2\r\nmore"\r\n')
    expect(page.locator("#review")).to_contain_text("3 changes")
    expect(page.locator("#review")).to_contain_text("A has a '#'")
    assert ("hunter2" in page.content(), published()) == (False, {"OLD": "1"})
    page.get_by_role("button", name="Publish").click()
    page.wait_for_url("**/?published=2")
    assert page.go_back().request.method == "GET"
    expect(page.get_by_role("heading", name="Import a file")).to_be_visible()
    page.go_forward()

    page.get_by_role("link", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "shop.env"
    assert download.value.path().read_bytes() == b"A='1#2'\nCERT='hunter2\nmore'\n"


def test_a_file_past_the_limit_gets_a_page_that_says_so(page, server, editor):
    log_in(page, server, "ed", to="/admin/applications/shop/import/")

    choose(page, b"A=1\n" * 600_000)

    expect(page.locator("#problem")).to_contain_text("at most 2 MiB")


def test_an_export_that_would_be_misread_warns_first(page, server, editor):
    editor.write(PASSWORD="it's$ecret9")
    log_in(page, server, "ed", to="/admin/applications/shop/export/")

    page.get_by_role("button", name="Download").click()

    expect(page.locator("form.card")).to_contain_text("Compose would misread PASSWORD")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == b'PASSWORD="it\'s$ecret9"\n'
