from django.apps import AppConfig


class ApplicationsConfig(AppConfig):
    name = "applications"

    def ready(self) -> None:
        from applications import logins
        from applications.mongo import pipelines
        from runtime_watcher import mongo_sessions

        logins.connect()
        pipelines.install()
        mongo_sessions.install()
