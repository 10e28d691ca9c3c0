import pytest

from tests.runtime_watcher.agent.test_effect import verdict

SET_UP = """
import functools, threading, time
from runtime_watcher import live, start
built, closed, go = [], [], threading.Event()
go.set()
def build(variables):
    size = variables["SIZE"]
    built.append(size)
    go.wait()
    return int(size), os.getpid()
"""


@pytest.fixture
def program(scripted, probe):
    scripted.change({"SIZE": "1"})
    program = probe(scripted)
    program.ask(SET_UP)
    return program


def test_object_is_rebuilt_for_its_own_keys_and_kept_when_a_build_fails(scripted, program):
    program.ask("pool = live(build, lambda old: closed.append((old[0], time.time())), drain=0.5)")

    assert verdict(scripted, {"OTHER": "1"})["effect"] == "in_use"
    failed = verdict(scripted, {"SIZE": "secret-value"})
    assert (failed["effect"], failed["callback_failures"]) == ("failed", ["build: ValueError"])
    assert program.ask("pool.get()[0], closed") == [1, []]

    before = program.ask("time.time()")
    assert verdict(scripted, {"SIZE": "2"})["effect"] == "in_use"
    assert program.ask("pool.get()[0], built") == [2, ["1", "secret-value", "2"]]
    program.wait_to_answer(f"[(size, at > {before} + 0.5) for size, at in closed]", [[1, True]])
    assert "secret-value" not in "".join(program.stderr)


def test_first_build_raises_to_its_caller_and_bad_arguments_are_refused(scripted, program):
    program.ask("async def later(variables): pass")

    assert program.failure("live(lambda variables: variables['NO'])")["raised"] == "KeyError"
    assert "coroutine" in program.failure("live(later)")["text"]
    assert program.failure("live(build, close='close')")["raised"] == "TypeError"
    assert program.failure("live(build, drain=-1)")["raised"] == "ValueError"
    assert verdict(scripted, {"NO": "1"})["effect"] == "in_use"


def test_change_during_the_first_build_is_pending_and_not_lost(scripted, program):
    program.ask("go.clear(); made = []")
    program.ask("threading.Thread(target=lambda: made.append(live(build))).start()")
    program.wait_to_answer("built", ["1"])

    scripted.wait_for_report(revision=scripted.change({"SIZE": "2"}), effect="pending")
    program.ask("go.set()")

    program.wait_to_answer("[each.get()[0] for each in made]", [2])
    scripted.wait_for_report(revision=3, effect="in_use")


def test_value_that_a_build_saw_does_not_outlive_its_rollback(scripted, program):
    program.ask(
        "def slow(variables):\n"
        "    build(variables); built.append(seen := os.getenv('B')); hold.wait(); return seen"
    )
    program.ask(
        "hold = threading.Event(); hold.set(); client = live(slow); go.clear(); hold.clear()"
    )
    scripted.change({"SIZE": "2"})
    program.wait_to_answer("built[-1]", "2")
    scripted.wait_for_report(revision=scripted.change({"B": "wrong"}))
    program.ask("go.set()")
    program.wait_to_answer("built[-1]", "wrong")

    scripted.wait_for_report(revision=scripted.change(unset=["B"]), effect="pending")
    program.ask("hold.set()")

    scripted.wait_for_report(revision=5, effect="in_use")
    assert program.ask("client.get()") is None


def test_fork_builds_its_own_and_never_closes_its_parents(scripted, program):
    program.ask("pool = live(build, closed.append, drain=0)")
    assert verdict(scripted, {"SIZE": "wrong"})["effect"] == "failed"

    program.ask("os.fork() and os.wait()")

    child = program.ask("os.getpid()")
    assert program.ask("pool.get()") == [1, child]
    scripted.wait_for_report(pid=child, effect="failed")
    scripted.change({"SIZE": "2"})
    program.wait_to_answer("pool.get(), closed", [[2, child], [[1, child]]])


def test_object_built_from_another_follows_it(scripted, program):
    program.ask("inner = live(build); outer = live(lambda _: inner.get()[0] * 10); go.clear()")

    scripted.wait_for_report(revision=scripted.change({"SIZE": "2"}), effect="pending")
    program.ask("go.set()")

    scripted.wait_for_report(revision=3, effect="in_use")
    assert program.ask("outer.get()") == 20


def test_copy_that_a_build_does_not_renew_is_stale(scripted, program):
    program.ask("key = functools.cache(lambda: os.getenv('KEY'))")
    program.ask("client = live(lambda variables: (key(), os.getenv('SIZE'), variables.get('B')))")
    program.ask("start().current().get('B'), time.sleep(1.1)")

    assert verdict(scripted, {"SIZE": "2"})["effect"] == "in_use"
    assert verdict(scripted, {"KEY": "new", "B": "new"})["stale"] == ["B", "KEY"]
    assert program.ask("client.get()") == [None, "2", "new"]
