from django.apps import AppConfig


class SigninConfig(AppConfig):
    name = "envvars.signin"

    def ready(self) -> None:
        from envvars.signin import auditing

        auditing.connect()
