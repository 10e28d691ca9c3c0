from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

API = [
    "envvars.api.urls",
    "envvars.gateway.api",
    "envvars.fleet.api",
    "envvars.files.api",
    "envvars.key_rotation.api",
    "envvars.audit_csv.api",
    "envvars.offboarding.api",
    "envvars.promotion.api",
    "envvars.search.api",
    "envvars.groups.api",
    "envvars.reviews.api",
    "envvars.rollouts.api",
    "envvars.schedules.api",
    "envvars.webhooks.api",
]

urlpatterns = [
    path("", RedirectView.as_view(url="/admin/")),
    path("admin/", include("envvars.signin.urls")),
    path("admin/", admin.site.urls),
    *(path("api/v1/", include(module)) for module in API),
]

handler400 = "envvars.web.api.problems.bad_request"
handler404 = "envvars.web.api.problems.not_found"
handler500 = "envvars.web.api.problems.server_error"
