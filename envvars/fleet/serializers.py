"""Reports, instances and deliveries as JSON."""

import math
from itertools import islice
from typing import Any

from rest_framework import serializers

from envvars.fleet.delivery import (
    AT_WRITE,
    DELIVERED,
    LIVE,
    NO_INSTANCES,
    PENDING,
    STILL_RUNNING,
    UNKNOWN,
    Delivery,
)
from envvars.fleet.effects import MOST_LISTED, Finding
from envvars.fleet.instance import Instance
from envvars.web.api.change_sets import MAX_REVISION, OutcomeSerializer
from runtime_watcher.protocol import VERSION
from runtime_watcher.protocol.limits import MAX_VARIABLES
from runtime_watcher.protocol.reports import (
    CRASHED,
    EFFECTS,
    EXITED,
    IN_USE,
    MAX_INSTANCES_PER_REPORT,
    RUNNING,
)

MAX_WAIT_SECONDS = 300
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
        super().__init__(trim_whitespace=False, allow_blank=True, **options)

    def to_internal_value(self, data: Any) -> str:
        return _mended(super().to_internal_value(data))


class Texts(serializers.ListField):
    """Checked in bulk: a field for each of thousands of names would take most of the request."""

    child = serializers.CharField()

    def __init__(self, most: int = MAX_VARIABLES, **options: Any) -> None:
        super().__init__(required=False, **options)
        self._most = most

    def run_child_validation(self, data: Any) -> Any:
        if not set(map(type, data)) <= {str}:
            raise serializers.ValidationError("This must be a list of strings.")
        return list(map(_mended, data[: self._most]))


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


class ReportsSerializer(serializers.Serializer[Any]):
    """Unknown fields are ignored, so that a newer watcher can report to an older server."""

    version = serializers.IntegerField(min_value=VERSION, max_value=VERSION, default=VERSION)
    instances = InstanceReportSerializer(many=True, max_length=MAX_INSTANCES_PER_REPORT)  # type: ignore[call-arg]


class InstanceSerializer(InstanceReportSerializer):
    started_at = serializers.DateTimeField()
    reported_at = serializers.DateTimeField()
    current = serializers.BooleanField(help_text="Whether it has the latest revision.")


class InstancesSerializer(serializers.Serializer[Any]):
    results = InstanceSerializer(many=True)
    next = serializers.CharField(allow_null=True)
    state = serializers.ChoiceField(
        ["known", UNKNOWN], help_text="While it is unknown, instances may be missing."
    )
    epoch = serializers.CharField()
    revision = serializers.IntegerField(help_text="The application's latest.")


class StragglerSerializer(BriefInstanceSerializer):
    why = serializers.ChoiceField(["outdated", "silent", "crashed", "refused"])


class FindingSerializer(BriefInstanceSerializer):
    """`effect` and `effect_cause` are as far as this revision goes."""

    advice = serializers.CharField(help_text="What to do, if waiting will not help.")


class DeliverySerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField([DELIVERED, PENDING, NO_INSTANCES, UNKNOWN])
    detail = serializers.CharField()
    epoch = serializers.CharField()
    revision = serializers.IntegerField()
    expected = serializers.IntegerField()
    applied = serializers.IntegerField()
    behind = StragglerSerializer(many=True)
    restart_needed = BriefInstanceSerializer(many=True)
    refused = BriefInstanceSerializer(many=True)
    effect = Effect(help_text="The worst instance's, replacements included.")
    effect_detail = serializers.CharField()
    effect_final = serializers.BooleanField(help_text="Whether waiting can change nothing.")
    effects = serializers.DictField(
        child=serializers.IntegerField(), help_text="How many instances have each effect."
    )
    not_in_use = FindingSerializer(many=True, help_text=f"The worst {MOST_LISTED}.")


class DeliveredOutcomeSerializer(OutcomeSerializer):
    delivery = DeliverySerializer(
        required=False, help_text="With `wait`, unless it is a dry run or a proposal."
    )


class WaitQuery(serializers.Serializer[Any]):
    wait = Seconds(
        min_value=0,
        max_value=MAX_WAIT_SECONDS,
        required=False,
        help_text="Seconds to wait until every instance has the revision.",
    )
    until = serializers.ChoiceField(
        [DELIVERED, IN_USE], default=DELIVERED, help_text="What `wait` waits for."
    )


class WriteWaitQuery(WaitQuery):
    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # Or a write's 200 would be taken for proof.
        if attrs["until"] == IN_USE and "wait" not in attrs:
            raise serializers.ValidationError({"wait": "until=in_use needs it."})
        return attrs


class DeliveryQuery(WaitQuery):
    expect = serializers.ChoiceField(
        [AT_WRITE, LIVE, STILL_RUNNING],
        default=AT_WRITE,
        help_text="Judge the instances that were live at the write, those that are live now, "
        "or those and any that have fallen silent since the write.",
    )


def instance_json(instance: Instance, epoch: str, revision: int) -> dict[str, Any]:
    return {**vars(instance), "current": instance.has(epoch, revision)}


def delivery_json(delivery: Delivery) -> dict[str, Any]:
    plain = "state", "detail", "epoch", "revision", "expected", "applied"
    return {
        **{name: getattr(delivery, name) for name in plain},
        "behind": [{**_brief(each.instance), "why": each.why} for each in delivery.behind],
        "restart_needed": list(map(_brief, delivery.restart_needed)),
        "refused": list(map(_brief, delivery.refused)),
        "effect": delivery.use.effect,
        "effect_detail": delivery.use.detail,
        "effect_final": delivery.use.final,
        "effects": delivery.use.counts,
        "not_in_use": list(map(_finding, delivery.use.in_the_way)),
    }


def _finding(finding: Finding) -> dict[str, Any]:
    judged = {"effect": finding.effect, "effect_cause": finding.cause, "advice": finding.advice}
    return _brief(finding.instance) | judged


def _brief(instance: Instance) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in BriefInstanceSerializer._declared_fields}
