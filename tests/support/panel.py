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
