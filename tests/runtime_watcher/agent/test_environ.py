import sys

import pytest

from tests.runtime_watcher.support.watching import PROBE, PROGRAMS

GETENV = "import ctypes; getenv = ctypes.CDLL(None).getenv; getenv.restype = ctypes.c_{}_p"


@pytest.fixture
def unattached(run, scripted):
    """The probe, with the agent's `os.environ` and nothing behind it."""
    program = run(scripted, *PROBE).ready()
    program.ask("from runtime_watcher.agent import environ; environ.install(tracking=True)")
    return program


def test_c_threads_survive_keys_being_added_and_removed(spawn):
    process = spawn(sys.executable, PROGRAMS / "c_readers.py")

    assert process.wait() == 0, process.output
    assert process.stdout == ["wrong: [] left: []"]


def test_no_copy_or_child_has_half_a_change_and_no_own_write_is_lost(spawn):
    process = spawn(sys.executable, PROGRAMS / "pair_readers.py")

    assert process.wait() == 0, process.output
    assert process.stdout == ["users seen: 7"]


def test_c_code_shells_and_environb_see_a_change(scripted, probe):
    program = probe(scripted)
    program.ask(GETENV.format("char"))

    scripted.change({"ADDED": "né\n'$x'"}, unset=["GREETING"])
    program.wait_to_have("ADDED", "né\n'$x'")

    assert program.ask("getenv(b'ADDED').decode(), getenv(b'GREETING')") == ["né\n'$x'", None]
    assert program.ask("os.environb[b'ADDED'].decode()") == "né\n'$x'"
    assert program.ask("""os.system('test -n "$ADDED" -a -z "$GREETING"')""") == 0


def test_pointer_from_getenv_keeps_its_text(unattached):
    unattached.ask(GETENV.format("void"))
    unattached.ask("environ.apply({b'A': b'first'}); kept = getenv(b'A')")

    unattached.ask("for n in range(500): environ.apply({b'A': None, b'B': b'%05d' % n})")

    assert unattached.ask("ctypes.string_at(kept).decode()") == "first"


def test_writes_through_libc_and_changes_do_not_undo_each_other(unattached):
    unattached.ask(GETENV.format("char"))

    unattached.ask("environ.apply({b'A': b'1', b'B': b'2'}); os.putenv('FROM_C', '3')")
    unattached.ask("environ.apply({b'A': b'4', b'D': b'5'}); os.unsetenv('B')")
    unattached.ask("environ.apply({b'A': b'6'})")

    found = "[(getenv(name) or b'').decode() for name in (b'A', b'B', b'FROM_C', b'D')]"
    assert unattached.ask(found) == ["6", "", "3", "5"]


def test_cleared_environment_can_be_filled_again(unattached):
    unattached.ask(GETENV.format("char"))

    unattached.ask("ctypes.CDLL(None).clearenv(); environ.apply({b'A': b'1'})")

    assert unattached.ask("getenv(b'A').decode()") == "1"


@pytest.mark.parametrize("names", ["[b'A']", "[b'A', b'B']"])
def test_switching_between_two_states_does_not_keep_growing(unattached, names):
    switch = f"for n in range(1000): environ.apply(dict.fromkeys({names}, b'%d' % (n % 2) * 1024))"
    unattached.ask(switch)
    unattached.ask("import tracemalloc; tracemalloc.start()")

    unattached.ask(switch)

    assert unattached.ask("tracemalloc.get_traced_memory()[0]") < 50_000


def test_os_environ_still_behaves_as_a_mapping(unattached):
    unattached.ask("view = os.environ.items(); os.environ.update(A='1', B='2')")

    assert unattached.ask("('A', '1') in view and ['A', '1'] in map(list, view)") is True
    assert unattached.ask("os.environ.pop('A'), os.environ.setdefault('B', '3')") == ["1", "2"]
    assert unattached.failure("os.environ['A']") == {"raised": "KeyError", "text": "'A'"}
    assert unattached.failure("os.getenv(1)")["raised"] == "TypeError"
    assert unattached.ask("list(os.environ.values()) == list(os.environ.copy().values())") is True
    assert unattached.ask("{type(key).__name__ for key in dict(os.environ)} == {'str'}") is True
    assert unattached.ask("__import__('copy').deepcopy(os.environ) == os.environ") is True


def test_read_after_listing_the_keys_is_not_stale(unattached):
    unattached.ask("environ.apply({b'LAST': b'old'}); keys = list(os.environ)")

    unattached.ask("environ.apply({b'LAST': b'new'})")

    assert unattached.ask("keys[-1], os.environ[keys[-1]]") == ["LAST", "new"]


def test_own_write_is_read_back_in_a_loop_over_the_names(unattached):
    unattached.ask("key = list(os.environ)[0]; os.environ[key] = 'new'; found = os.environ[key]")
    unattached.ask("key = list(os.environ)[0]; del os.environ[key]; remains = key in os.environ")

    assert unattached.ask("found, remains") == ["new", False]
