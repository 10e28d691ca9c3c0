from envvars.admin import registry

registry.slot("account.menu", "signin/menu.html", order=60)
