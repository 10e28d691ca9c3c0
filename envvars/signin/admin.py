from envvars.web.panel import registry

registry.slot("account.menu", "signin/menu.html", order=60)
