from django.apps import AppConfig


class ApplicationsConfig(AppConfig):
    name = "applications"

    def ready(self) -> None:
        from applications import logins
        from applications.mongo import sorting

        logins.connect()
        sorting.install()
