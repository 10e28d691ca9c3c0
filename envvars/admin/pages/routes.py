from envvars.admin import registry
from envvars.admin.pages import applications, home, variables
from envvars.admin.review import PublishPage

A = "applications/<app_id>"

registry.page("", home.Home, "index")
registry.page("applications/", applications.Applications, "applications")
registry.page("groups/", applications.Groups, "groups")
registry.page(f"{A}/", variables.Variables, "variables")
registry.page(f"{A}/publish/", PublishPage, "publish")

registry.navigation("Home", "index", order=0)
registry.navigation("Applications", "applications", order=10)
registry.navigation("Groups", "groups", order=20)

registry.tab("Variables", "variables", order=0)
