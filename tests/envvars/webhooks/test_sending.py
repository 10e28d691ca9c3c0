import pytest

from envvars.support import sending


@pytest.mark.parametrize(
    ("addresses", "allowed"),
    [
        ("93.184.216.34 2606:2800:220:1::1 64:ff9b::5db8:d822", True),
        ("127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 100.64.0.1 169.254.1.1", False),
        (":: ::1 fe80::1 fd00::1 fec0::1 224.0.0.1 ff0e::1", False),
        ("::ffff:10.1.2.3 64:ff9b::a01:203 64:ff9b:1::a01:203 2002:a01:203::", False),
    ],
    ids=["public", "private", "other", "a private address inside IPv6"],
)
def test_only_public_addresses_are_allowed_by_default(addresses, allowed):
    """This judges text, and connects nowhere."""
    assert [a for a in addresses.split() if sending.is_allowed(a) != allowed] == []


def test_a_name_that_resolves_to_a_private_address_is_refused_at_connect_time(
    receiver, settings, monkeypatch
):
    monkeypatch.setattr(sending, "resolve", lambda host: ["127.0.0.1"])
    settings.HYAC_WEBHOOK_ALLOWED_NETWORKS = []

    with pytest.raises(sending.Undeliverable, match="private"):
        sending.post(f"http://hooks.test:{receiver.server_port}/", {}, "{}")

    assert receiver.requests == []


def test_the_connection_goes_to_the_address_that_was_checked(receiver, monkeypatch):
    answers = [["127.0.0.1"]]
    monkeypatch.setattr(sending, "resolve", lambda host: answers.pop())

    assert sending.post(f"http://hooks.test:{receiver.server_port}/", {}, "{}") == 204

    assert receiver.requests[0][0]["Host"] == f"hooks.test:{receiver.server_port}"


def test_a_receiver_that_never_answers_is_given_up(receiver, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    receiver.answering.clear()

    with pytest.raises(sending.Undeliverable, match="No answer"):
        sending.post(receiver.url, {}, "{}")
