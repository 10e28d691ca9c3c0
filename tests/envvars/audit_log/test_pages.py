import csv

from tests.support.panel import log_in


def test_the_filtered_log_is_downloaded(page, server, root, editor):
    editor.write(A="1")
    root.write(A="2")
    log_in(page, server, to="/admin/audit/")
    page.goto(f"{server.url}/admin/audit/?person=ed&key=A")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert [(row["actor"], row["keys"]) for row in csv.DictReader(lines)] == [("ed", "A")]
