from envvars.admin.views import Page


class Home(Page):
    template_name = "panel/base.html"
    section = "index"
