from importlib import import_module

from django.apps import AppConfig


class PanelConfig(AppConfig):
    name = "envvars.admin"
    label = "panel"

    def ready(self) -> None:
        import_module("envvars.admin.pages.routes")
