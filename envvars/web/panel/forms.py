"""The base of the panel's forms, and the fields that several of them have."""

import math
from typing import Any

from django import forms
from django.utils import timezone

from applications.errors import Invalid, Refusal
from envvars.values.changes import MAX_REASON_LENGTH
from runtime_watcher.protocol import durations


class Form(forms.Form):
    """Show it with panel/fields.html."""


class EditForm(Form):
    """For stored values, given as `initial`. Only those that were edited are in `cleaned_data`.

    The page sends back what it showed, so a stale one cannot undo what was changed meanwhile.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in self.initial.keys() & self.fields.keys():
            was_shown = self.add_initial_prefix(name) in self.data
            self.fields[name].show_hidden_initial = was_shown or not self.is_bound

    def clean(self) -> dict[str, Any]:
        untouched = self.initial.keys() - self.changed_data
        return {name: value for name, value in self.cleaned_data.items() if name not in untouched}


def show_refusal(form: forms.BaseForm, refusal: Refusal) -> None:
    """Put each cause beside its field, or the whole refusal above the form."""
    placed = {name: cause for name, cause in refusal.fields.items() if name in form.fields}
    for name, cause in placed.items():
        form.add_error(name, f"{cause[:1].upper()}{cause[1:].rstrip('.')}.")
    if not placed or placed != refusal.fields:
        form.add_error(None, refusal.detail)


class TextField(forms.CharField):
    """Several lines. A browser sends each line break as CRLF, which is put back to LF."""

    widget = forms.Textarea(attrs={"rows": 3})

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class ReasonField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.TextInput({"placeholder": "Why? This is kept in the audit log"})
        defaults: dict[str, Any] = {"required": False, "widget": widget}
        super().__init__(max_length=MAX_REASON_LENGTH, **(defaults | options))


class LocalTimeField(forms.DateTimeField):
    """A date and time in the operator's time zone, which its help text names."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        bound = super().get_bound_field(form, field_name)
        zone = timezone.get_current_timezone_name()
        bound.help_text = f"{self.help_text} Time zone: {zone}.".strip()
        return bound


class SecondsField(forms.CharField):
    def clean(self, value: Any) -> int | None:
        if not (text := super().clean(value)):
            return None
        if (seconds := durations.parse(text)) is None:
            raise forms.ValidationError(f"Write a duration such as {durations.EXAMPLES}.")
        return math.ceil(seconds)


class ReasonForm(Form):
    reason = ReasonField()


class SearchForm(Form):
    q = forms.CharField(required=False, max_length=255)

    def text(self) -> str:
        """What to look for. Something that cannot be searched for is refused."""
        if not self.is_valid():
            raise Invalid({"search": "it can have at most 255 characters, and no NUL"})
        return str(self.cleaned_data["q"])
