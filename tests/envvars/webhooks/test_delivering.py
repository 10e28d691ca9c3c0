import logging

import pytest
from django.utils import timezone
from standardwebhooks import Webhook as Verifier

from envvars.models import Message
from envvars.reviews.protection import set_protection
from envvars.webhooks import delivering, tasks
from tests.fixtures import SHOP, plain
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until

WEBHOOKS = f"{SHOP}/webhooks/"


def sweep():
    tasks.sweep()
    for sender in delivering.start_senders():
        sender.join()


def test_each_later_revision_is_sent_signed_with_names_and_no_values(owner, receiver, caplog):
    caplog.set_level(logging.INFO)
    owner.write(EARLIER="1")
    made = owner.post(WEBHOOKS, {"url": f"{receiver.url}?key=in-the-url"}).json()
    owner.write(A="hunter2")
    owner.write(B=plain("hunter3"))

    sweep()
    sweep()

    events = [Verifier(made["secret"]).verify(body, headers) for headers, body in receiver.requests]
    assert [(e["type"], e["data"]["revision"], e["data"]["keys"]) for e in events] == [
        ("variables.changed", 2, ["A"]),
        ("variables.changed", 3, ["B"]),
    ]
    assert "hunter" not in str(receiver.requests)
    shown = owner.get(WEBHOOKS).content.decode() + caplog.text
    assert "in-the-url" not in shown
    assert made["secret"] not in shown


@pytest.mark.parametrize("status", [500, 307])
def test_a_failure_is_retried_later_logged_and_can_be_redelivered(owner, receiver, status):
    deliveries = f"{WEBHOOKS}{owner.post(WEBHOOKS, {'url': receiver.url}).json()['id']}/deliveries/"
    receiver.status = status
    owner.write(A="1")
    sweep()
    sweep()
    assert len(receiver.requests) == 1

    for _ in delivering.RETRY_SECONDS:
        Message.objects.update(due_at=timezone.now())
        sweep()
    [logged] = owner.get(deliveries).json()["results"]
    assert (logged["state"], [a["status"] for a in logged["attempts"]]) == ("failed", [status] * 10)

    receiver.status = 200
    owner.post(f"{deliveries}{logged['id']}/redeliver/")
    sweep()
    assert owner.get(deliveries).json()["results"][0]["state"] == "delivered"
    assert {headers["webhook-id"] for headers, _ in receiver.requests} == {logged["message_id"]}


def test_a_slow_receiver_delays_no_other(owner, receiver):
    with Receiver() as slow:
        slow.answering.clear()
        for url in slow.url, receiver.url:
            owner.post(WEBHOOKS, {"url": url})
        owner.write(A="1")

        tasks.sweep()

        wait_until(lambda: slow.requests and Message.objects.filter(state="delivered").exists())
        assert Message.objects.get(state="pending").attempts == []
    sweep()


def test_slack_gets_text_that_cannot_mention_or_link(owner, receiver):
    owner.post(WEBHOOKS, {"url": receiver.url, "format": "slack"})
    owner.post(f"{SHOP}/changes/", {"set": {"A": "1"}, "reason": "<!channel> & {actor}"})

    sweep()

    text = "olga published revision 1 of shop: A\n&lt;!channel&gt; &amp; {actor}"
    assert receiver.events == [{"text": text, "mrkdwn": False}]


def test_a_test_and_a_proposal_are_announced_and_a_deleted_webhook_is_silent(owner, receiver):
    hook = f"{WEBHOOKS}{owner.post(WEBHOOKS, {'url': receiver.url}).json()['id']}/"
    owner.post(f"{hook}test/")
    set_protection(owner.actor, "shop", True)
    owner.write(A="1")
    sweep()

    owner.post(f"{hook}test/")
    owner.delete(hook)
    sweep()

    assert [event["type"] for event in receiver.events] == ["webhook.tested", "proposal.opened"]


@pytest.mark.parametrize(
    "url",
    ["file:///etc/passwd", "hooks.test", "http://", "http://a:b@hooks.test", "http://h:99999"],
)
def test_a_bad_url_is_refused_by_field(owner, url):
    assert owner.post(WEBHOOKS, {"url": url}).json()["errors"][0]["field"] == "url"
