"""Many reports at once, and the metric of their delivery."""

import asyncio
import threading
from dataclasses import asdict
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client import REGISTRY

from envvars.fleet import instances, intake, reporting, store, updates
from envvars.models import Revision


def whole(*reports):
    return updates.read({"instances": [*map(asdict, reports)], "known": []})


def brief(ids, receipt, revision):
    known = {"ids": ids, "receipt": receipt, "standing": {"epoch": "e", "revision": revision}}
    return updates.read({"instances": [], "known": [known]})


def sample(part, **labels):
    return REGISTRY.get_sample_value(f"hyac_delivery_seconds_{part}", labels)


def test_reports_of_one_instance_that_share_a_batch_are_taken_in_turn(shop, instance):
    def record(*reports):
        return store.record([(shop.pk, each) for each in reports], timezone.now())

    [first] = record(whole(instance(1, 7), instance(1, 0), instance(2, 0)))
    receipt = first.receipts[-1]
    results = record(
        brief(["i1", "i2", "i1"], receipt, 1),
        brief(["i2"], receipt, 2),
        whole(instance(1, 3)),
        whole(instance(1, 0)),
    )

    assert [each.receipts is not None for each in results] == [True, False, True, True]
    assert [sum(each.moved.values()) for each in results] == [2, 0, 1, 1]
    [census] = instances.count([shop], store.RETENTION)
    assert sorted((each.like.revision, each.count) for each in census.cohorts) == [(0, 1), (1, 1)]


def test_limit_counts_the_new_instances_of_the_same_batch(shop, instance, monkeypatch):
    monkeypatch.setattr(store, "MAX_INSTANCES", 2)
    reports = [(shop.pk, whole(instance(pid, 0))) for pid in range(3)]
    assert [each.crowded for each in store.record(reports, timezone.now())] == [False, False, True]


def test_no_script_handles_much_of_a_large_fleet(shop, instance, monkeypatch):
    taken, read, run = [], [], store._run

    def counting(name, now, **job):
        answer = run(name, now, **job)
        taken.append(sum(len(each) for _, each in job.get("reports", ())))
        read.append(len(answer["rows"]) if "rows" in answer else 0)
        return answer

    monkeypatch.setattr(store, "_run", counting)
    store.record([(shop.pk, whole(instance(pid, 0))) for pid in range(200)], timezone.now())
    [census] = instances.count([shop], store.RETENTION)

    assert len(instances.first_of(shop, census.cohorts, 200)) == sum(taken) == 200
    assert (max(taken), max(read)) == (64, 128)


def test_metric_counts_each_instance_in_the_bucket_of_its_delay(shop, instance, write):
    def samples():
        return sample("bucket", le="30.0"), sample("bucket", le="60.0"), sample("count")

    write()
    written_at, before, total = Revision.objects.get(number=1).time, samples(), sample("sum")
    for revision in 0, 1:
        report = whole(*(instance(pid, revision) for pid in range(3)))
        reporting.take(shop, report, written_at + revision * timedelta(seconds=60))

    assert [now - then for now, then in zip(samples(), before, strict=True)] == [0, 3, 3]
    assert sample("sum") - total == pytest.approx(180)


def test_metric_that_cannot_keep_up_drops_its_work_and_recovers(shop, instance, monkeypatch):
    mongodb_is_back, measured = threading.Event(), []

    def time_of(application_pk, epoch, number):
        mongodb_is_back.wait()
        measured.append(number)

    monkeypatch.setattr(reporting, "_time_of", time_of)
    monkeypatch.setattr(intake, "_MOST_UNMEASURED", 3)

    async def scenario():
        taker = intake.Intake()
        for revisions in range(10), [10]:
            try:
                for revision in revisions:
                    assert await taker.take(shop.pk, whole(instance(1, revision)))
            finally:
                mongodb_is_back.set()
            taker._measurer.submit(int).result()

    asyncio.run(scenario())
    assert measured == [1, 2, 3, 10]
