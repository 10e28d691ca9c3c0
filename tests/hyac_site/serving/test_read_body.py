"""Reading a request's body, however it arrives."""

import asyncio

import pytest

from hyac_site.serving import bridge

SCOPE = {"headers": [(b"content-length", b"4")]}
START = {"type": "http.request", "body": b"ab", "more_body": True}
END = {"type": "http.request", "body": b"cd", "more_body": False}
GONE = {"type": "http.disconnect"}


def read(there, later):
    async def scenario():
        messages = asyncio.Queue()
        for message in there:
            messages.put_nowait(message)
        for message in later:
            asyncio.get_running_loop().call_soon(messages.put_nowait, message)
        return await bridge.read_body(SCOPE, messages.get)

    return asyncio.run(scenario())


@pytest.mark.parametrize("early", range(3))
@pytest.mark.parametrize(("messages", "body"), [([START, END], b"abcd"), ([START, GONE], None)])
def test_body_is_read_whole_or_not_at_all(messages, body, early):
    assert read(messages[:early], messages[early:]) == body


def test_body_that_stalls_is_given_up(monkeypatch):
    monkeypatch.setattr(bridge, "_BODY_SECONDS", 0.01)
    assert read([START], []) is None
