from django.apps import AppConfig


class ApplicationsConfig(AppConfig):
    name = "applications"

    def ready(self) -> None:
        from applications import logins
        from applications.mongo import pipelines

        logins.connect()
        pipelines.install()
