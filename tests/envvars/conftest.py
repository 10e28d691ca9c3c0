import pytest
from django.conf import settings
from django.test import Client


@pytest.fixture
def client_of():
    """client_of(editor): Django's test client, logged in to the panel."""

    def make(caller, **options):
        client = Client(**options)
        client.force_login(caller.user, "django.contrib.auth.backends.ModelBackend")
        return client

    return make


@pytest.fixture
def tab_of(new_page, server, client_of):
    """tab_of(editor, path): a browser of their own at that page, without the login form."""

    def open_tab(caller, path="/admin/applications/shop/", **options):
        name = settings.SESSION_COOKIE_NAME
        page = new_page(base_url=server.url, **options)
        session = client_of(caller).cookies[name].value
        page.context.add_cookies([{"name": name, "value": session, "url": server.url}])
        page.goto(path)
        return page

    return open_tab
