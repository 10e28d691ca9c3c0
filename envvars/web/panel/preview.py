"""The step before publishing: see the diff, give a reason and choose a way.

With a ChangeSet in hand, a page ends with `return preview.begin(self, change_set)`. For a service
that has a dry run of its own, subclass PreviewPage. The server keeps nothing between the steps.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse

from applications.access import Permission
from applications.errors import Forbidden, Invalid, NotFound, Refusal
from envvars.values import state as states
from envvars.values.changes import ChangeSet
from envvars.web.panel import registry
from envvars.web.panel.forms import Form, ReasonField, show_refusal
from envvars.web.panel.views import ApplicationPage
from envvars.writing.commit import commit
from envvars.writing.outcome import Outcome

_PENDING_SECONDS = 12 * 3600


class PreviewForm(Form):
    reason = ReasonField()
    override = forms.BooleanField(
        required=False,
        label="Publish without approval",
        help_text="For emergencies. It needs a reason, and stands out in the audit log.",
    )
    # Publishing is refused if a key that was shown has changed since.
    base_revision = forms.IntegerField(min_value=0, widget=forms.HiddenInput)
    idempotency_key = forms.CharField(max_length=64, widget=forms.HiddenInput)


@dataclass(frozen=True)
class Options:
    reason: str = ""
    base_revision: int | None = None
    override: bool = False
    idempotency_key: str = ""
    dry_run: bool = False


class PreviewPage(ApplicationPage):
    """GET previews `write`, and POST carries it out. The query string is kept between them."""

    template_name = "panel/preview.html"
    permission = Permission.WRITE
    tab = "variables"
    heading = "Review changes"
    lead = ""
    button = "Publish"
    warnings: Sequence[str] = ()
    # Whether a conflict can be settled by reviewing again, against the latest revision.
    can_insist = True
    conflict_advice = ""
    wanted_label = "Yours"

    def write(self, options: Options) -> Outcome:
        raise NotImplementedError

    def context(self) -> dict[str, Any]:
        return {"action": self.request.get_full_path(), "cancel": self.url(self.tab)}

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.preview(Options())

    def post(self, request: HttpRequest) -> HttpResponse:
        form = PreviewForm(request.POST)
        if "again" in request.POST:
            return self.preview(Options(reason=request.POST.get("reason", "")))
        valid = form.is_valid()
        options = Options(**form.cleaned_data)
        if not valid:
            return self.preview(options, form, 400)
        return self.publish(options, form)

    def publish(self, options: Options, form: forms.Form) -> HttpResponse:
        try:
            return self.published(self.write(options))
        except Refusal as refusal:
            show_refusal(form, refusal)
            return self.preview(options, form, refusal.status)

    def published(self, outcome: Outcome) -> HttpResponse:
        if outcome.proposal:
            message = "This is now a proposal. It is applied once another person approves it."
            page = "proposals" if "proposals" in registry.PAGES else "variables"
            return self.done(message, self.url(page))
        if not outcome.changes:
            return self.done("No variable changed.", self.url("variables"), messages.INFO)
        return self.done("", f"{self.url('variables')}?published={outcome.revision}")

    def preview(
        self, options: Options, form: forms.Form | None = None, status: int = 200
    ) -> HttpResponse:
        try:
            outcome = self.write(Options(base_revision=options.base_revision, dry_run=True))
        except (Forbidden, NotFound):
            raise
        except Refusal as refusal:
            return self.render(refusal.status, refusal=refusal, reason=options.reason)
        initial = {
            "reason": options.reason,
            "base_revision": outcome.revision,
            "idempotency_key": uuid.uuid4().hex,
        }
        return self.render(status, outcome=outcome, form=form or PreviewForm(initial=initial))


class PublishPage(PreviewPage):
    """Reviews a change set that travels in the form: sealed, and signed for this person."""

    http_method_names = ["post"]

    @cached_property
    def change_set(self) -> ChangeSet:
        try:
            sealed = self._signer().unsign(self.request.POST.get("pending", ""), _PENDING_SECONDS)
        except signing.BadSignature:
            raise Invalid({"review": "it has expired; go back and start it again"}) from None
        return states.load(self.application).vault.open_change_set(sealed)

    def check(self) -> None:
        super().check()
        _ = self.change_set

    def write(self, options: Options) -> Outcome:
        return commit(
            self.actor,
            self.app_id,
            self._reviewed(options),
            dry_run=options.dry_run,
            override=options.override,
            idempotency_key=options.idempotency_key,
        )

    def publish(self, options: Options, form: forms.Form) -> HttpResponse:
        chosen = self.request.POST.get("publish_by")
        if not chosen:
            return super().publish(options, form)
        method, fields = next(((w, f) for w, f in self._methods if w.name == chosen), (None, None))
        if not method or not fields:
            form.add_error(None, "That way to publish is not on offer here.")
        elif fields.is_valid():
            publication = registry.Publication(
                self.actor,
                self.application,
                self._reviewed(options),
                options.override,
                options.idempotency_key,
            )
            try:
                return self.done(*method.publish(publication, fields.cleaned_data))
            except Refusal as refusal:
                show_refusal(fields if fields.fields.keys() & refusal.fields else form, refusal)
        return self.preview(options, form, 400)

    def context(self) -> dict[str, Any]:
        sealed = states.load(self.application).vault.seal_change_set(self.change_set)
        return super().context() | {
            "action": self.url("publish"),
            "pending": self._signer().sign(sealed),
            "methods": self._methods,
        }

    @cached_property
    def _methods(self) -> list[tuple[registry.PublishMethod, forms.Form]]:
        posted = self.request.POST
        return [
            (
                method,
                method.form(
                    posted if posted.get("publish_by") == method.name else None,
                    prefix=method.name,
                    use_required_attribute=False,
                ),
            )
            for method in registry.PUBLISH_METHODS
            if method.shown(self.application)
        ]

    def _reviewed(self, options: Options) -> ChangeSet:
        return replace(self.change_set, reason=options.reason, base_revision=options.base_revision)

    def _signer(self) -> signing.TimestampSigner:
        return signing.TimestampSigner(salt=f"review:{self.actor.user_id}:{self.application.pk}")


def begin(
    page: ApplicationPage, change_set: ChangeSet, heading: str = "", warnings: Sequence[str] = ()
) -> HttpResponse:
    """Answer with the review of `change_set`. Its reason, if any, is offered as the default."""
    step = PublishPage(heading=heading or PublishPage.heading, warnings=warnings)
    step.setup(page.request, app_id=page.app_id)
    step.change_set = change_set
    step.check()
    return step.preview(Options(change_set.reason, change_set.base_revision))
