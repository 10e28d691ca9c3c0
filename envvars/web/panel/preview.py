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
from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from applications.access import Permission
from applications.errors import Conflict, Forbidden, Invalid, NotFound, Refusal
from envvars.values import sealed
from envvars.values import state as states
from envvars.values.changes import ChangeSet
from envvars.values.state import State
from envvars.web.panel import registry, submissions
from envvars.web.panel.forms import Form, ReasonField, show_refusal
from envvars.web.panel.views import ApplicationPage
from envvars.writing import conflicts
from envvars.writing.commit import commit
from envvars.writing.outcome import Outcome

_PENDING_SECONDS = 12 * 3600
_NEW_AT_EACH_REVIEW = {"csrfmiddlewaretoken", "idempotency_key", "pending"}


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
    needs_review = forms.BooleanField(required=False, widget=forms.HiddenInput)


@dataclass(frozen=True)
class Options:
    reason: str = ""
    base_revision: int | None = None
    override: bool = False
    idempotency_key: str = ""
    dry_run: bool = False


class SettlingForm(Form):
    reason = ReasonField()
    base_revision = forms.IntegerField(min_value=0, required=False)
    # "Keep mine" accepts the conflicts up to the revision that was shown, and no later one.
    again = forms.IntegerField(min_value=0, required=False)

    def options(self) -> Options:
        self.is_valid()
        given = self.cleaned_data
        base = given.get("again") or given.get("base_revision")
        if base is None:
            raise Invalid({"review": "it names no revision; start it again"})
        return Options(self.data.get("reason", ""), base)


class PreviewPage(ApplicationPage):
    """GET previews `write`, and POST carries it out. The query string is kept between them."""

    template_name = "panel/preview.html"
    permission = Permission.WRITE
    tab = "variables"
    heading = "Review changes"
    lead = ""
    button = "Publish"
    # Whether a conflict can be settled by reviewing again, against the latest revision.
    can_insist = True
    can_take_theirs = False
    conflict_advice = ""
    wanted_label = "Yours"

    def write(self, options: Options) -> Outcome:
        raise NotImplementedError

    def context(self) -> dict[str, Any]:
        return {
            "action": self.request.get_full_path(),
            "cancel": self.url(self.tab),
            "csrf_cookie": settings.CSRF_COOKIE_NAME,
        }

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.preview(Options())

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = PreviewForm(request.POST)
        if "again" in request.POST or "theirs" in request.POST:
            return self.settle(SettlingForm(request.POST).options())
        valid = form.is_valid()
        needs_review = form.cleaned_data.pop("needs_review")
        options = Options(**form.cleaned_data)
        if not valid:
            return self.preview(options, form, 400)
        thing = (
            "proposal" if needs_review and not options.override else request.POST.get("publish_by")
        )
        if not thing:
            return self.publish(options, form)
        # Back leads to a new review, with a new idempotency key, of a change that still waits.
        return submissions.once(
            request,
            thing,
            self.entries(),
            lambda: self.publish(options, form),
            lambda repeat: self.preview(options, form, Conflict.status, repeat=repeat),
        )

    def entries(self) -> dict[str, Any]:
        """What tells one sending of the form from another that means something else."""
        given = {**self.request.GET.dict(), **self.request.POST.dict()}
        return {name: value for name, value in given.items() if name not in _NEW_AT_EACH_REVIEW}

    def settle(self, options: Options) -> HttpResponse:
        """Review again, after a choice on the page of a conflict."""
        return self.preview(options)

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
        self, options: Options, form: forms.Form | None = None, status: int = 200, **more: Any
    ) -> HttpResponse:
        try:
            outcome = self.write(Options(base_revision=options.base_revision, dry_run=True))
        except (Forbidden, NotFound):
            raise
        except Refusal as refusal:
            return self.render(refusal.status, refusal=refusal, options=options)
        initial = {
            "reason": options.reason,
            "base_revision": outcome.revision,
            "idempotency_key": uuid.uuid4().hex,
            "needs_review": outcome.needs_review,
        }
        form = form or PreviewForm(initial=initial)
        return self.render(status, outcome=outcome, form=form, **more)


class PublishPage(PreviewPage):
    """Reviews a change set that travels in the form: sealed, and signed for this person."""

    http_method_names = ["post"]
    can_take_theirs = True

    change_set: ChangeSet

    def post(self, request: HttpRequest) -> HttpResponseBase:
        signed = request.POST.get("pending", "")
        try:
            pending = self._signer().unsign_object(signed, max_age=_PENDING_SECONDS)
        except signing.BadSignature:
            raise Invalid({"review": "it has expired; go back and start it again"}) from None
        self.heading = pending["heading"]
        self.change_set = self._state.vault.open_change_set(pending["change_set"])
        return super().post(request)

    def settle(self, options: Options) -> HttpResponse:
        if key := self.request.POST.get("theirs"):
            self.change_set = conflicts.leaving_alone(self._state, self.change_set, key)
        return super().settle(options)

    def preview(
        self, options: Options, form: forms.Form | None = None, status: int = 200, **more: Any
    ) -> HttpResponse:
        self.change_set = conflicts.with_deleted_restored(self._state, self._reviewed(options))
        return super().preview(options, form, status, **more)

    def entries(self) -> dict[str, Any]:
        return super().entries() | {"change_set": sealed.plain(self.change_set)}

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
        pending = {
            "change_set": self._state.vault.seal_change_set(self.change_set),
            "heading": self.heading,
        }
        return super().context() | {
            "action": self.url("publish"),
            "pending": self._signer().sign_object(pending, compress=True),
            "methods": self._methods,
            "warnings": self.change_set.warnings,
        }

    @property
    def _state(self) -> State:
        return states.load(self.application)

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
        return signing.TimestampSigner(
            salt=f"review-step:{self.actor.user_id}:{self.application.pk}"
        )


def begin(
    page: ApplicationPage,
    change_set: ChangeSet,
    heading: str = "",
    warnings: Sequence[str] = (),
    *,
    app_id: str = "",
) -> HttpResponse:
    """Answer with the review of `change_set`. Its reason, if any, is offered as the default."""
    step = PublishPage(heading=heading or PublishPage.heading)
    step.setup(page.request, app_id=app_id or page.app_id)
    step.change_set = replace(change_set, warnings=tuple(warnings))
    step.check()
    return step.preview(Options(change_set.reason, change_set.base_revision))
