"""Whether a change is in use, as one process judges it."""

import socket
import sys

import pytest

from tests.runtime_watcher.support.watching import PROBE, PROGRAMS
from tests.support.waiting import wait_until

READERS = PROGRAMS / "readers.py"
COPIED = [
    "AS_BYTES",
    "AT_IMPORT",
    "CACHED",
    "EXPANDED",
    "FILLS_A_POOL",
    "HOARDED",
    "ON_DEBUG_PAGE",
    "SET_DEFAULT",
    "SHARES_A_HELPER",
]
NOT_COPIED = ["EACH_TIME", "EACH_TIME_BY_HELPER", "IS_SET", "NEVER_READ"]
WATCHER = "import runtime_watcher, threading; watcher = runtime_watcher.start()"


def line_of(text):
    lines = READERS.read_text().splitlines()
    return f"{READERS}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def verdict(server, variables=None, unset=()):
    """The first that is given for a change and is not pending. No later one may mend it."""
    revision = server.change(variables, unset)

    def given():
        reports = [each for each in server.reports if each["revision"] == revision]
        return next((each for each in reports if each["effect"] != "pending"), None)

    return wait_until(given)


@pytest.fixture
def reader(scripted, probe):
    scripted.change(dict.fromkeys([*COPIED, *NOT_COPIED, "TARGET"], "100"))
    program = probe(scripted)
    program.ask("import readers")
    return program


def test_copied_keys_are_stale_and_keys_read_at_each_use_are_not(scripted, reader):
    reader.ask("readers.start_up(), readers.twice(readers.request), readers.time.sleep(0.5)")

    idle = verdict(scripted, dict.fromkeys(NOT_COPIED, "200"))
    assert (idle["effect"], idle["effect_keys"], idle["pid"]) == ("in_use", [], reader.program_pid)

    report = verdict(scripted, dict.fromkeys([*COPIED, "ABSENT", "IS_NOT_SET"], "200"))
    stale = sorted([*COPIED, "ABSENT", "IS_NOT_SET"])
    assert report["effect"] == "stale"
    assert report["stale"] == report["effect_keys"] == report["restart_needed"] == stale
    assert report["never_read"] == ["NEVER_READ", "TARGET"]
    for key in set(stale) - {"SHARES_A_HELPER"}:
        assert report["read_at"][key] == line_of(key)

    reader.ask("readers.history.clear(), readers.twice(readers.request), readers.history.clear()")
    stale.remove("HOARDED")
    assert verdict(scripted, {"NEVER_READ": "300"})["stale"] == stale

    put_back = verdict(scripted, dict.fromkeys(COPIED, "100"), unset=["ABSENT", "IS_NOT_SET"])
    assert (put_back["effect"], put_back["stale"], put_back["read_at"]) == ("in_use", [], {})


def test_cache_that_was_filled_late_or_by_a_race_is_stale_and_a_loops_variable_is_not(
    scripted, reader
):
    keys = ["IN_A_LOOP", "RACED", "RETRIED"]
    verdict(scripted, dict.fromkeys(keys, "100"))
    reader.ask("def use(): readers.raced(), readers.keep_reading(), readers.retried()")
    for _ in range(2):
        assert reader.failure("use()")["raised"] == "ValueError"
    reader.ask("readers.time.sleep(0.6)")
    scripted.change({"RETRIED": "200"})
    scripted.wait_for_report(revision=scripted.revision)
    reader.ask("use()")
    reader.ask("del readers.racers[1:]")

    report = verdict(scripted, dict.fromkeys(keys, "300"))

    assert "IN_A_LOOP" not in report["effect_keys"]
    scripted.wait_for_report(read_at={key: line_of(key) for key in ("RACED", "RETRIED")})
    reader.ask("readers.retried.cache_clear()")
    scripted.wait_for_report(effect_keys=["RACED"])


def test_import_is_a_copy_however_often_it_reads(scripted, probe, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, time\nfor _ in range(2):\n    int(os.environ['A']); time.sleep(0.6)"
    )
    scripted.change({"A": "1"})
    probe(scripted).ask(f"sys.path.append({str(tmp_path)!r}); import slow")

    assert verdict(scripted, {"A": "2"})["read_at"] == {"A": f"{tmp_path}/slow.py:3"}


def test_hot_loop_gets_each_value_at_once(scripted, probe):
    program = probe(scripted)
    program.ask(
        "def write_and_read(value):\n"
        "    os.environ.pop('A') if value is None else os.environ.update(A=value)\n"
        "    return list({(os.getenv('A', 'none'), 'A' in os.environ) for _ in range(300)})"
    )

    assert program.ask("[write_and_read(value) for value in ('1', '', None, '2')]") == [
        [["1", True]],
        [["", True]],
        [["none", False]],
        [["2", True]],
    ]


def test_new_reader_is_seen_beside_a_hot_loop(scripted, probe):
    program = probe(scripted)
    program.ask("def helper():\n os.getenv('A')")
    program.ask("def hot():\n for _ in range(1000): helper()")
    program.ask("def cold():\n\n\n helper()")

    program.ask("for pause in (1.1, 0): hot(); __import__('time').sleep(pause)")
    assert verdict(scripted, {"A": "1"})["effect"] == "in_use"

    program.ask("for _ in [0]: hot(); cold()")
    assert verdict(scripted, {"A": "2"})["stale"] == ["A"]


def test_new_reader_is_seen_however_far_below_a_known_one(scripted, probe, tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "deep.py").write_text(
        "import os\ndef read(key, n=60): return read(key, n - 1) if n else len(os.getenv(key, ''))"
    )
    (packages / "eager.py").write_text("import deep\ndeep.read('IMPORTED')")
    program = probe(scripted)
    program.ask(f"sys.path.append({str(packages)!r}); import deep, time")
    program.ask("def use(*keys):\n for key in keys: deep.read(key) if key else __import__('eager')")
    program.ask("def keep():\n\n deep.read('KEPT')")
    program.ask("def request(last): use('EACH_TIME', 'IMPORTED', 'KEPT', last); time.sleep(0.6)")

    program.ask("keep()\nfor last in ('EACH_TIME', ''): request(last)")

    report = verdict(scripted, dict.fromkeys(["EACH_TIME", "IMPORTED", "KEPT"], "1"))
    assert report["read_at"] == {"IMPORTED": f"{packages}/deep.py:2", "KEPT": "<line>:3"}


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_pool_that_grows_from_one_line_is_stale_while_an_old_connection_is_open(
    scripted, reader, tmp_path, family
):
    address = str(tmp_path / "s") if family == socket.AF_UNIX else ("127.0.0.1", 0)
    with socket.create_server(address, family=family) as database:
        link = f"readers.open_link({int(family)}, {database.getsockname()!r})"
        reader.ask(f"readers.twice(lambda: ({link}, readers.request()))")

        report = verdict(scripted, {"TARGET": "200", "EACH_TIME": "200"})
        assert report["read_at"] == {"TARGET": line_of("TARGET")}
        assert "connection from before the change" in report["effect_cause"]

        reader.ask(f"{link}, [each.close() for each in readers.sockets[:2]]")
        scripted.wait_for_report(revision=3, effect="in_use")


def test_copy_for_a_child_does_not_count_unless_it_is_kept(scripted, reader):
    reader.ask("readers.run_children(), __import__('urllib.request').request.getproxies()")
    assert verdict(scripted, {"NEVER_READ": "200", "ADDED": "1"})["effect"] == "in_use"

    reader.ask("kept = dict(os.environ); readers.subprocess.run(['true'], env=kept)")
    assert verdict(scripted, {"NEVER_READ": "300"})["may_need_restart"] == ["NEVER_READ"]


@pytest.mark.parametrize(
    ("code", "stale"),
    [
        ("{key: len(value) for key, value in os.environ.items()}", ["A", "ADDED"]),
        ("len(os.environb.copy())", ["A", "ADDED"]),
        ("kept = __import__('copy').deepcopy(os.environ)", ["A", "ADDED"]),
        ("[len(dict(os.environ)) for _ in range(100)]", ["A", "ADDED"]),
        ("[key for key in os.environ if key.startswith('APP_')]", ["ADDED"]),
    ],
)
def test_bulk_read_leaves_a_key_stale(scripted, probe, code, stale):
    scripted.change({"A": "1"})
    probe(scripted).ask(code)

    report = verdict(scripted, {"A": "2", "ADDED": "1"})

    assert (report["effect"], report["stale"], report["restart_needed"]) == ("stale", stale, [])


def test_shallow_copy_follows_a_change_as_it_follows_a_write(scripted, probe):
    program = probe(scripted)
    program.ask("kept = __import__('copy').copy(os.environ)")

    scripted.change({"GREETING": "changed"})

    program.wait_to_answer("kept['GREETING']", "changed")


def test_key_that_c_code_reads_is_stale(scripted, probe):
    probe(scripted)

    report = verdict(scripted, {"TZ": "Asia/Tokyo"})

    assert (report["read_at"], report["never_read"]) == ({"TZ": "C code"}, [])


def test_fork_has_its_parents_copy_though_it_reads_there_again(scripted, reader):
    read = "readers.request()"
    reader.ask(f"{read}; readers.time.sleep(0.6); os.wait() if os.fork() else {read}")

    scripted.change({"EACH_TIME": "200"})

    scripted.wait_for_report(revision=3, pid=reader.ask("os.getpid()"), stale=["EACH_TIME"])


def test_value_of_the_programs_own_is_named(scripted, probe):
    probe(scripted).ask("os.environ['GREETING'] = 'mine'")

    scripted.wait_for_report(effect="stale", read_at={"GREETING": "<line>:1"})


def test_user_overrules_the_judgement_either_way(scripted, probe):
    probe(scripted, "--assume", "GREETING=in_use", "--assume", "UNREAD=stale")

    assert verdict(scripted, {"GREETING": "changed", "UNREAD": "1"})["stale"] == ["UNREAD"]
    assert verdict(scripted, unset=["UNREAD"])["effect"] == "in_use"


def test_without_tracking_a_change_is_unknown(scripted, probe):
    probe(scripted, "--no-read-tracking")

    report = verdict(scripted, {"GREETING": "changed"})

    assert (report["effect"], report["effect_keys"]) == ("unknown", ["GREETING"])
    assert verdict(scripted, {"GREETING": "hello"})["effect"] == "in_use"


def test_callback_that_names_no_keys_covers_only_those_that_it_reads(scripted, reader):
    reader.ask(WATCHER)
    reader.ask("watcher.on_change(lambda c: (c.current['GREETING'], os.getenv('ON_DEBUG_PAGE')))")

    report = verdict(scripted, {"GREETING": "2", "ON_DEBUG_PAGE": "2", "AT_IMPORT": "2"})

    assert (report["effect"], report["stale"]) == ("stale", ["AT_IMPORT"])


def test_callback_is_pending_until_it_ends_and_failed_if_it_raises(scripted, reader):
    reader.ask(f"{WATCHER}; go = threading.Event()")
    reader.ask("def slow(change): go.wait(); int(change.current['AT_IMPORT'])")
    reader.ask("subscription = watcher.on_change(slow, ['AT_IMPORT', 'GREETING'])")

    scripted.change({"AT_IMPORT": "200"})
    scripted.wait_for_report(revision=3, effect="pending", effect_keys=["AT_IMPORT"], stale=[])
    assert {each["effect"] for each in scripted.reports if each["revision"] == 3} == {"pending"}
    reader.ask("go.set()")
    scripted.wait_for_report(revision=3, effect="in_use")

    failed = verdict(scripted, {"AT_IMPORT": "wrong", "GREETING": "2"})
    assert (failed["effect"], failed["effect_keys"]) == ("failed", ["AT_IMPORT", "GREETING"])
    assert failed["effect_cause"] == "a callback failed (slow: ValueError)"
    assert verdict(scripted, {"AT_IMPORT": "300"})["effect"] == "in_use"

    reader.ask("subscription.cancel()")
    assert verdict(scripted, {"AT_IMPORT": "400"})["effect"] == "stale"


def test_snapshot_counts_as_read_when_it_was_taken(scripted, run):
    program = run(scripted, *PROBE, env={"FROM_CONTAINER": "own"}).ready()
    program.ask(f"{WATCHER}; kept = watcher.current(); import time")
    program.ask("def use(): kept.get('KEPT'), watcher.current().get('FRESH')")
    program.ask("for _ in range(2): use(); time.sleep(0.6)")

    assert verdict(scripted, {"FRESH": "1"})["effect"] == "in_use"
    assert verdict(scripted, {"FROM_CONTAINER": "1"})["effect"] == "unknown"
    assert verdict(scripted, {"KEPT": "1"})["stale"] == ["KEPT"]
    program.ask("everything = watcher.current().copy()")
    assert verdict(scripted, {"FRESH": "2"})["stale"] == ["FRESH", "KEPT"]


@pytest.mark.server_python
def test_line_is_the_users_own_behind_a_settings_library(scripted, probe, tmp_path, postgres):
    settings = tmp_path / "settings.py"
    settings.write_text(
        "import environ, psycopg, pydantic_settings\n"
        "DEBUG = environ.Env().bool('DEBUG', False)\n"
        f"connection = psycopg.connect({postgres.url()!r})\n"
        "class Settings(pydantic_settings.BaseSettings): size: int = 1\n"
        "def load(): Settings()"
    )
    program = probe(scripted)
    program.ask(f"sys.path.append({str(tmp_path)!r}); import settings")

    report = verdict(scripted, {"DEBUG": "1", "PGPASSWORD": "new"})
    assert report["read_at"]["DEBUG"] == f"{settings}:2"
    scripted.wait_for_report(stale=["DEBUG", "PGPASSWORD"])

    program.ask("settings.load()")
    assert verdict(scripted, {"SIZE": "2"})["read_at"]["SIZE"] == f"{settings}:5"


@pytest.mark.parametrize("preload", [[], ["--preload"]])
def test_gunicorns_master_matters_only_for_what_it_read(scripted, watch, tmp_path, preload):
    (tmp_path / "site_.py").write_text("import os\nA = os.getenv('A')\nprint('up')\napp = print")
    server = [sys.executable, "-um", "gunicorn", "site_:app", "-b", f"unix:{tmp_path}/s", *preload]
    watch(scripted, "--", *server, cwd=tmp_path).wait_for("^up")

    def effects(revision):
        reports = sorted(scripted.instances.values(), key=lambda report: -report["age"])
        return [report["effect"] for report in reports if report["revision"] == revision]

    scripted.change({"UNREAD": "1"})
    wait_until(lambda: effects(2) == ["in_use", "in_use"])
    scripted.change({"A": "1"})
    wait_until(lambda: effects(3) == ["stale" if preload else "in_use", "stale"])
