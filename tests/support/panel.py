"""Driving the panel in a browser."""

PASSWORD = "correct horse battery"


def log_in(page, site, username="root", password=PASSWORD, to="/admin/"):
    """Log in through the form, and end on `to`. `site` is the `server` or a `stack` fixture."""
    page.goto(f"{site.url}{to}")
    page.fill("[name=username]", username)
    page.fill("[name=password]", password)
    page.press("[name=password]", "Enter")
    page.wait_for_url(f"{site.url}{to}")
    return page


def review_file(page, site, text, app_id="shop"):
    """Reach the review step with the variables of a dotenv text."""
    page.goto(f"{site.url}/admin/applications/{app_id}/import/")
    upload = {"name": ".env", "mimeType": "text/plain", "buffer": text.encode()}
    page.set_input_files("[name=file]", upload)
    page.get_by_role("button", name="Preview").click()
