from collections import Counter
from typing import Any

from django import forms
from django.http import HttpResponse

from applications import access
from applications.access import Permission
from applications.errors import Invalid
from envvars.promotion import comparing, promoting
from envvars.values import reading
from envvars.values.changes import ChangeSet, Edit
from envvars.web.panel import preview, registry
from envvars.web.panel.forms import Form
from envvars.web.panel.views import ApplicationPage, FormPage

_ROWS_ON_A_PAGE = 100


class Stages(ApplicationPage):
    template_name = "promotion/stages.html"
    tab = "stages"

    def context(self) -> dict[str, Any]:
        siblings = comparing.stages_of(self.actor, self.application.project)
        others = [a for a in siblings if a.pk != self.application.pk][: comparing.MAX_STAGES - 1]
        if not others:
            return {}
        app_ids = [self.app_id, *(other.app_id for other in others)]
        comparison = comparing.of_applications(self.actor, app_ids)
        everything = "all" in self.request.GET
        rows = [row for row in comparison.rows if everything or row.state != "same"]
        revealable = access.permitted_pks(self.actor, Permission.REVEAL)
        writable = access.permitted_pks(self.actor, Permission.WRITE)
        return {
            "stages": comparison.stages,
            "sources": [a for a in others if revealable is None or a.pk in revealable],
            "targets": [a for a in others if writable is None or a.pk in writable],
            "everything": everything,
            "tally": dict(Counter(row.state for row in comparison.rows)),
            "page": self.paged(rows, _ROWS_ON_A_PAGE),
        }


class PromoteForm(Form):
    # The revisions that the list of differences was made from.
    source_revision = forms.IntegerField(min_value=0)
    base_revision = forms.IntegerField(min_value=0)


class Promote(FormPage, ApplicationPage):
    template_name = "promotion/promote.html"
    permission = Permission.WRITE
    tab = "stages"
    form_class = PromoteForm

    def context(self) -> dict[str, Any]:
        offer = promoting.offer(self.actor, self.app_id, self.kwargs["source"])
        default = [each.change.key for each in offer.choices if each.ticked]
        ticked = set(self.request.POST.getlist("key") if self.request.POST else default)
        return {
            "source": self.kwargs["source"],
            "offer": offer,
            "held": list(offer.held.items()),
            "choices": [(each, [each.change], each.change.key in ticked) for each in offer.choices],
        }

    def submit(self, fields: dict[str, Any]) -> HttpResponse:
        if key := self.request.POST.get("local"):
            return self.mark_local(key)
        source, keys = self.kwargs["source"], self.request.POST.getlist("key")
        if not keys:
            raise Invalid({"differences": "choose at least one"})
        choice = promoting.Choice(source, keys, **fields)
        promotion = promoting.prepare(self.actor, self.app_id, choice)
        heading = f"Promote from {source}"
        return preview.begin(self, promotion.change_set, heading, promotion.warnings)

    def mark_local(self, key: str) -> HttpResponse:
        """The mark of either side will do, and a group's variable cannot be marked here."""
        inherited = reading.variable(self.actor, self.app_id, key).source
        app_id = self.kwargs["source"] if inherited else self.app_id
        marking = ChangeSet({key: Edit(local=True)}, reason=f"Keep {key} out of promotions")
        return preview.begin(self, marking, f"Keep {key} to {app_id} only", app_id=app_id)


registry.page("applications/<app_id>/stages/", Stages, "stages")
registry.page("applications/<app_id>/promote/<source>/", Promote, "promote")
registry.tab("Stages", "stages", order=30, shown=lambda a: bool(a.project) or not a.is_group)
