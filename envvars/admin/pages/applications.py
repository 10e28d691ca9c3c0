from envvars.admin.views import Page


class Applications(Page):
    template_name = "panel/base.html"
    section = "applications"


class Groups(Applications):
    section = "groups"
