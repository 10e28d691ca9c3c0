from typing import Any

from django import forms

from applications.errors import Invalid
from envvars.search import service
from envvars.web.panel import registry
from envvars.web.panel.forms import Form, show_refusal
from envvars.web.panel.views import Page
from runtime_watcher.protocol.limits import MAX_KEY_LENGTH


class FindForm(Form):
    key = forms.CharField(max_length=MAX_KEY_LENGTH, required=False)
    exact = forms.BooleanField(required=False)


class Find(Page):
    template_name = "search/find.html"
    section = "find"

    def context(self) -> dict[str, Any]:
        form = FindForm(self.request.GET)
        if not form.is_valid() or not form.cleaned_data["key"]:
            return {"form": form}
        key, exact = form.cleaned_data["key"], form.cleaned_data["exact"]
        try:
            page = self.paged(service.locate(self.actor, key, contains=not exact))
        except Invalid as refusal:
            show_refusal(form, refusal)
            return {"form": form}
        return {
            "form": form,
            "searched": True,
            "page": page,
            "matches": service.describe(page.rows),
        }


registry.page("find/", Find, "find")
registry.navigation("Find", "find", order=30)
