"""Who has a role in an application."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from applications import access, members
from applications.access import Permission
from applications.errors import Invalid, Refusal
from applications.models import Role
from envvars.web.panel.forms import Form
from envvars.web.panel.views import ApplicationPage, FormPage


class MemberForm(Form):
    username = forms.CharField(
        max_length=150, widget=forms.TextInput({"autocapitalize": "off", "autocomplete": "off"})
    )
    role = forms.ChoiceField(choices=Role.choices, initial=Role.VIEWER)


class ChangeMemberForm(MemberForm):
    # The role that the page showed.
    was = forms.ChoiceField(choices=Role.choices, required=False)


class Members(FormPage, ApplicationPage):
    template_name = "panel/members.html"
    permission = Permission.MANAGE
    tab = "access"
    form_class = MemberForm

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(members.of(self.actor, self.app_id)), "roles": Role.choices}

    def submit(self, fields: dict[str, Any]) -> HttpResponse:
        members.grant(self.actor, self.app_id, **fields, was="")
        return self.done("{username} now has the {role} role.".format(**fields), self.url("access"))


class ChangeMember(ApplicationPage):
    """A row's own form, which changes a role or takes it away."""

    permission = Permission.MANAGE

    def post(self, request: HttpRequest) -> HttpResponse:
        form = ChangeMemberForm(request.POST)
        if not form.is_valid():
            raise Invalid(dict.fromkeys(form.errors, "it is missing or malformed"))
        username, role = form.cleaned_data["username"], form.cleaned_data["role"]
        try:
            if "remove" in request.POST:
                members.remove(self.actor, self.app_id, username)
                return self.done(f"{username} no longer has a role here.", self._way_back())
            members.grant(
                self.actor, self.app_id, username, role, was=form.cleaned_data["was"] or None
            )
            return self.done(f"{username} now has the {role} role.", self._way_back())
        except Refusal as refusal:
            return self.refused(refusal, self.url("access"))

    def _way_back(self) -> str:
        """Owners who step down can no longer see the page that they came from."""
        if access.may(self.actor, self.application, Permission.MANAGE):
            return self.url("access")
        return reverse("admin:applications")
