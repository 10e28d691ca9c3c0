from envvars.web.api.base import routes

urlpatterns = routes({})
