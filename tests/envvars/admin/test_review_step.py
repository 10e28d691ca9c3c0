"""The editor and its review stay true to what is stored, while others write. In Chromium."""

from playwright.sync_api import expect

from envvars.values import reading
from tests.fixtures import plain, published
from tests.support.panel import add_variable, paste, publish, review, review_file

PEM = "-----BEGIN KEY-----\r\nAAAA\r\n-----END KEY-----\r\n"


def press_publish(page):
    page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.locator("#published")).to_be_visible()


def test_keeping_mine_accepts_only_the_conflicts_that_were_shown(tab_of, editor, owner):
    editor.write(A="old", B="old", POOL=plain("5", type="integer", description="Connections"))
    page = tab_of(editor)
    for key, value in ("A", "mine"), ("B", "mine"), ("POOL", "9"):
        page.get_by_label(f"Value of {key}").fill(value)
    owner.write(A="theirs", unset=["POOL"])
    dialog = review(page)
    expect(dialog).to_contain_text("the values differ")

    owner.write(B="rotated")
    dialog.get_by_role("button", name="Keep mine").click()
    dialog.get_by_label("Take theirs for B").click()
    expect(page.locator("#draft-count")).to_have_text("2 unpublished changes")
    press_publish(page)

    assert published() == {"A": "mine", "B": "rotated", "POOL": "9"}
    pool = reading.variable(editor.actor, "shop", "POOL")
    assert (pool.secret, pool.type, pool.description) == (False, "integer", "Connections")


def test_page_that_is_behind_neither_drops_a_paste_nor_undoes_to_an_old_value(tab_of, editor):
    editor.write(MODE=plain("a"))
    page = tab_of(editor)
    editor.write(MODE="b")

    paste(page, "MODE=a")
    dialog = review(page)
    expect(dialog.locator(".side")).to_have_text(["b", "a"])
    dialog.get_by_role("link", name="Back").click()
    page.get_by_label("Undo the edit of MODE").click()

    expect(page.get_by_label("Value of MODE")).to_have_value("b")
    page.get_by_label("Value of MODE").fill("c")
    publish(page)
    assert published() == {"MODE": "c"}


def test_new_row_cannot_write_over_a_key_that_the_page_does_not_show(tab_of, editor):
    editor.write(SHOWN="x", HIDDEN=plain("kept"))
    page = tab_of(editor, "/admin/applications/shop/?q=SHOWN")

    row = add_variable(page, "HIDDEN", "")
    review(page)

    expect(page.locator("#notices")).to_contain_text("HIDDEN exists")
    expect(row).to_contain_text("This key exists")
    expect(page.get_by_label("Value of HIDDEN")).to_have_value("kept")


def test_warnings_stay_until_publish_which_cannot_be_cancelled(tab_of, editor, root, group):
    root.write("shared", PASSWORD="of-the-group")
    editor.write(API_KEY="hunter2", LEVEL=plain("info"))
    page = tab_of(editor)
    paste(page, "API_KEY=\nLEVEL=x\nLEVEL=debug\nPASSWORD='own '")
    of_the_paste = page.locator("#notices .warning").first.inner_text()
    root.write(LEVEL="warning")
    dialog = review(page)
    dialog.get_by_role("button", name="Keep mine").click()
    dialog.get_by_label("Later, or for a while").check()
    dialog.get_by_label("Undo after").fill("soon")
    dialog.get_by_role("button", name="Schedule").click()
    expect(dialog).to_contain_text("Write a duration")
    dialog.get_by_label("All at once").check()
    for said in "Becomes empty", "Replaces the value from shared", "with a space", of_the_paste:
        expect(dialog).to_contain_text(said)
    expect(dialog.locator(".diff ins").first).to_have_text("empty")

    held = []
    page.route("**/publish/", lambda route: held.append(route))
    with page.expect_request("**/publish/"):
        dialog.get_by_role("button", name="Publish", exact=True).click()
    page.keyboard.press("Escape")
    expect(dialog.get_by_text("can no longer be cancelled")).to_be_visible()
    expect(dialog.get_by_role("link", name="Cancel")).to_be_hidden()
    held[0].continue_()

    expect(page.locator("#published")).to_be_visible()
    assert published() == {"API_KEY": "", "LEVEL": "debug", "PASSWORD": "own "}


def test_back_after_an_import_sends_nothing_and_a_secret_is_copied_exactly(tab_of, server, editor):
    editor.write(PEM=PEM)
    page = tab_of(editor, permissions=["clipboard-read", "clipboard-write"])
    review_file(page, server, "A=1")
    press_publish(page)

    page.get_by_label("Reveal PEM").click()
    page.get_by_label("Copy PEM").click()
    expect(page.get_by_label("Copy PEM")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == PEM

    page.go_back()
    expect(page.get_by_role("heading", name="Import a file")).to_be_visible()
