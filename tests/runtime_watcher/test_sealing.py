import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime_watcher.sealing import Key, Keyring, SealError, WrongKey
from tests.runtime_watcher.support.golden import APP_KEY, FIXTURES

KEYRING = Keyring.parse(APP_KEY)


def test_value_sealed_in_version_1_opens():
    golden = json.loads((FIXTURES / "sealed-v1.json").read_text())

    assert KEYRING.current.id == golden["key_id"]
    assert KEYRING.open(golden["sealed"], golden["owner"], golden["name"]) == golden["value"]


@given(st.text())
def test_any_text_comes_back_and_never_seals_alike(value):
    first, second = (KEYRING.seal(value, "shop", "A") for _ in range(2))

    assert first != second
    assert KEYRING.open(first, "shop", "A") == value


@pytest.mark.parametrize(("owner", "name"), [("other", "A"), ("shop", "B"), ("sho", "pA")])
def test_value_opens_nowhere_else(owner, name):
    with pytest.raises(SealError):
        KEYRING.open(KEYRING.seal("secret", "shop", "A"), owner, name)


def test_every_altered_or_missing_byte_is_noticed():
    head, _, text = KEYRING.seal("secret", "shop", "A").rpartition(":")
    body = base64.b64decode(text)

    for index, byte in enumerate(body):
        for altered in (body[:index], body[:index] + bytes([byte ^ 1]) + body[index + 1 :]):
            with pytest.raises(SealError):
                KEYRING.open(f"{head}:{base64.b64encode(altered).decode()}", "shop", "A")


def test_keyring_seals_with_its_first_key_and_opens_with_any():
    new = Key.generate()
    both = Keyring.parse(f"{new.export()}, {APP_KEY}")

    assert both.open(KEYRING.seal("old", "shop", "A"), "shop", "A") == "old"
    with pytest.raises(WrongKey, match=new.id):
        KEYRING.open(both.seal("new", "shop", "A"), "shop", "A")


@pytest.mark.parametrize("text", ["", "hunter2", APP_KEY[:-1], APP_KEY + "A"])
def test_malformed_key_is_refused(text):
    with pytest.raises(SealError, match="43 characters"):
        Keyring.parse(text)
