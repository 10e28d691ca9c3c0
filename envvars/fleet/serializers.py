"""Instances and deliveries as JSON."""

from typing import Any

from rest_framework import serializers

from envvars.fleet.delivery import (
    AT_WRITE,
    DELIVERED,
    LIVE,
    MOST_NAMED,
    NO_INSTANCES,
    PENDING,
    STILL_RUNNING,
    UNKNOWN,
    Delivery,
)
from envvars.fleet.effects import MOST_LISTED, Finding
from envvars.fleet.instance import Instance
from envvars.fleet.report_fields import (
    BriefInstanceSerializer,
    Effect,
    InstanceReportSerializer,
    Seconds,
)
from envvars.web.api.change_sets import OutcomeSerializer
from runtime_watcher.protocol.reports import (
    IN_USE,
)

MAX_WAIT_SECONDS = 300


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
    behind = StragglerSerializer(many=True, help_text=f"At most {MOST_NAMED}, as are the next two.")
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
