from django.contrib import admin
from django.urls import URLPattern, URLResolver, path

from envvars.admin import registry


class PanelSite(admin.AdminSite):
    """Serves the registered pages, and no model form: those would go round the services."""

    site_title = site_header = "Hyac Env"

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("login/", self.login, name="login"),
            path("logout/", self.admin_view(self.logout), name="logout"),
            *(
                path(route, self.admin_view(view.as_view()), name=name)
                for name, (route, view) in registry.PAGES.items()
            ),
        ]
