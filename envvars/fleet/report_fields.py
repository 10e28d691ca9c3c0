"""The fields of a report."""

import math
from itertools import islice
from typing import Any

from rest_framework import serializers

from envvars.web.api.change_sets import MAX_REVISION
from runtime_watcher.protocol import VERSION
from runtime_watcher.protocol.limits import MAX_VARIABLES
from runtime_watcher.protocol.reports import (
    CRASHED,
    EFFECTS,
    EXITED,
    MAX_INSTANCES_PER_REPORT,
    RUNNING,
    UNKNOWN,
)

_MAX_AGE_SECONDS = 10**9
_MAX_TEXT = 255
_MAX_LABELS = 64
_MAX_FAILURES = 100


class Seconds(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        seconds = super().to_internal_value(data)
        if math.isnan(seconds):
            self.fail("invalid")
        return seconds


class Text(serializers.CharField):
    """Mended rather than refused: an odd label must not cost a container its reports."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **{"allow_blank": True, **options})

    def to_internal_value(self, data: Any) -> str:
        return _mended(super().to_internal_value(data))


class Texts(serializers.ListField):
    """Checked in bulk: a field for each of thousands of names would take most of the request."""

    child = serializers.CharField()

    def __init__(self, most: int = MAX_VARIABLES, **options: Any) -> None:
        super().__init__(**{"required": False, **options})
        self._most = most

    def run_child_validation(self, data: Any) -> Any:
        if not set(map(type, data)) <= {str}:
            raise serializers.ValidationError("This must be a list of strings.")
        kept: list[str] = data[: self._most]
        whole = "".join(kept)
        is_sound = (
            whole.isascii() and "\0" not in whole and max(map(len, kept), default=0) <= _MAX_TEXT
        )
        return kept if is_sound else list(map(_mended, kept))


class NamedTexts(serializers.DictField):
    """Cut short first, and then checked in bulk."""

    child = serializers.CharField(allow_blank=True)

    def __init__(self, most: int = MAX_VARIABLES, **options: Any) -> None:
        super().__init__(required=False, **options)
        self._most = most

    def run_child_validation(self, data: Any) -> Any:
        kept = dict(islice(data.items(), self._most))
        if not set(map(type, kept.values())) <= {str, int, float}:
            raise serializers.ValidationError("Each value must be a string.")
        return {_mended(name): _mended(str(text)) for name, text in kept.items()}


class Effect(serializers.ChoiceField):
    """A later watcher's new word is `unknown`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(EFFECTS, **options)

    def to_internal_value(self, data: Any) -> str:
        return str(data) if data in EFFECTS else UNKNOWN


def _mended(text: str) -> str:
    return text[:_MAX_TEXT].replace("\0", "?").encode(errors="replace").decode()


class BriefInstanceSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(max_length=_MAX_TEXT)
    container = Text()
    hostname = Text()
    pid = serializers.IntegerField(min_value=0, max_value=2**32)
    revision = serializers.IntegerField(min_value=-1, max_value=MAX_REVISION)
    labels = NamedTexts(_MAX_LABELS)
    refused = Texts(help_text="Keys that it did not apply, because they load code.")
    callback_failures = Texts(_MAX_FAILURES)
    restart_needed = Texts(help_text="Keys that it read before their last change and not since.")
    effect = Effect(required=False, help_text="Whether the program uses what it was given.")
    effect_keys = Texts(help_text="Keys that are not in use, whatever the reason.")
    stale = Texts(help_text="Keys of which it may have kept an earlier value.")
    read_at = NamedTexts(help_text="Where it read each stale key, as file:line.")
    effect_cause = Text(required=False)


class InstanceReportSerializer(BriefInstanceSerializer):
    epoch = Text()
    rollout = Text(allow_null=True, required=False)
    offered_rollout = Text(allow_null=True, required=False)
    offered_revision = serializers.IntegerField(
        min_value=-1,
        max_value=MAX_REVISION,
        allow_null=True,
        required=False,
        help_text="The revision that `effect` judges, if it is not the one that it holds.",
    )
    state = serializers.ChoiceField([RUNNING, EXITED, CRASHED], required=False)
    age = Seconds(min_value=0, max_value=_MAX_AGE_SECONDS, required=False)
    mode = Text(required=False)
    source = Text(required=False)  # type: ignore[assignment]
    healthy = serializers.BooleanField(allow_null=True, required=False)
    health_pending = serializers.BooleanField(required=False)
    tracking = serializers.BooleanField(required=False)
    read = Texts()
    never_read = Texts()
    may_need_restart = Texts()


class KnownSerializer(serializers.Serializer[Any]):
    """Instances of which the server holds what `receipt` names."""

    ids = Texts(MAX_INSTANCES_PER_REPORT + 1, required=True, allow_empty=False)
    receipt = Text(allow_blank=False)
    standing = serializers.DictField(
        required=False, help_text="If any has changed: every field but the identity and the reads."
    )
    reads = serializers.DictField(
        required=False, help_text="If any has changed: `tracking`, `read` and `never_read`."
    )


class ReportsSerializer(serializers.Serializer[Any]):
    """Unknown fields are ignored, so that a newer watcher can report to an older server."""

    version = serializers.IntegerField(min_value=VERSION, max_value=VERSION, default=VERSION)
    instances = InstanceReportSerializer(many=True, max_length=MAX_INSTANCES_PER_REPORT)  # type: ignore[call-arg]
    known = KnownSerializer(many=True, required=False, help_text="With it, the answer is a 200.")


class ReceiptsSerializer(serializers.Serializer[Any]):
    receipts = serializers.ListField(
        child=serializers.CharField(),
        allow_null=True,
        help_text="For each of `instances`, then of `known`. If null, report in full.",
    )
