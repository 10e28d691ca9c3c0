import pytest

from runtime_watcher.protocol.limits import key_problem, loads_code, value_problem


@pytest.mark.parametrize("key", ["A", "_", "a.b-c", "A" * 255, "hyac_lower"])
def test_sound_key_is_accepted(key):
    assert key_problem(key) is None


@pytest.mark.parametrize("key", ["", "1A", "A=B", "A B", "A\n", "É", "A" * 256, "HYAC_TOKEN"])
def test_unsound_key_is_refused(key):
    assert key_problem(key)


def test_value_is_limited_in_bytes_and_to_what_an_environment_can_hold():
    assert value_problem("") is None
    assert value_problem("é" * 32768) is None
    assert "65537" in value_problem("é" * 32768 + "x")
    assert "NUL" in value_problem("a\0")
    assert "surrogate" in value_problem("\ud800")


def test_keys_that_load_code_are_known():
    assert all(map(loads_code, ["LD_PRELOAD", "PYTHONPATH", "PATH", "NODE_OPTIONS", "BASH_ENV"]))
    assert not any(map(loads_code, ["DATABASE_URL", "ENV", "LDAP_URL", "PATH_PREFIX"]))
