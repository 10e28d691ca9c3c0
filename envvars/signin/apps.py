from django.apps import AppConfig


class SigninConfig(AppConfig):
    name = "envvars.signin"

    def ready(self) -> None:
        from allauth.mfa.signals import authenticator_added

        from envvars.signin import auditing, middleware

        auditing.connect()
        authenticator_added.connect(middleware.spare_this_login)
