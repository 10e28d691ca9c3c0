from envvars.admin.views import ApplicationPage


class Variables(ApplicationPage):
    template_name = "panel/application.html"
    tab = "variables"
