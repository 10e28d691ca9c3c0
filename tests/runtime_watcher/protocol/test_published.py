import json

import pytest

from runtime_watcher.protocol import ProtocolError
from runtime_watcher.protocol.published import PublishedReader
from runtime_watcher.sealing import Key, Keyring, SealError, WrongKey
from tests.runtime_watcher.support.golden import APP_KEY, FIXTURES, SERVER_KEY, SNAPSHOT


@pytest.fixture
def document():
    return json.loads((FIXTURES / "published-v1.json").read_text())


def reader(key=APP_KEY):
    return PublishedReader("shop", Keyring.parse(key))


@pytest.mark.parametrize("key", [APP_KEY, SERVER_KEY])
def test_document_of_version_1_opens_with_either_key(document, key):
    assert reader(key).read({**document, "added_later": 1}) == SNAPSHOT


def test_unrelated_key_is_wrong(document):
    with pytest.raises(WrongKey):
        reader(Key.generate().export()).read(document)


def test_key_is_unwrapped_again_when_its_wrapping_changes(document):
    warm = reader(SERVER_KEY)
    warm.read(document)
    document["wrapped_keys"].clear()

    with pytest.raises(WrongKey):
        warm.read(document)


def test_value_moved_to_another_key_is_refused_even_after_it_was_opened(document):
    warm = reader()
    warm.read(document)
    first, second, _ = document["environment_variables"]
    second["value"] = first["value"]

    with pytest.raises(SealError):
        warm.read(document)


@pytest.mark.parametrize("variables", [None, {}, [None], [{"key": "A"}], [{"key": [], "value": 1}]])
def test_malformed_variables_never_read_as_none(document, variables):
    with pytest.raises(ProtocolError):
        reader().read({**document, "environment_variables": variables})
