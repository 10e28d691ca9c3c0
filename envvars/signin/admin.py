"""What stands between a person and their next login, for superusers to see and clear."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from applications import people
from applications.errors import Refusal
from envvars.signin import recovery
from envvars.web.panel import registry
from envvars.web.panel.views import Page


class Unlock(Page):
    def post(self, request: HttpRequest) -> HttpResponse:
        person = people.get(self.actor, self.kwargs["user_id"])
        back = reverse("admin:person", args=[person.pk])
        try:
            if "device" in request.POST:
                recovery.remove_second_factor(self.actor, person.pk, request.POST["device"])
                return self.done(f"{person} no longer has a second factor.", back)
            recovery.unlock(self.actor, person.pk)
            return self.done(f"{person} is no longer locked out.", back)
        except Refusal as refusal:
            return self.refused(refusal, back)


def _obstacles(view: Any) -> dict[str, Any]:
    return {"person": view.person, **vars(recovery.obstacles(view.person))}


registry.page("people/<uuid:user_id>/unlock/", Unlock, "unlock")
registry.slot("person.sections", "signin/obstacles.html", _obstacles)
registry.slot("account.menu", "signin/menu.html", order=60)
