import sys

LOOP = """
import os, time
os.environ["A"]
while True:
    os.getenv("B")
    time.sleep(0.01)
"""
COUNT_LINES = """
framework = "def serve(depth, view): return serve(depth - 1, view) if depth else view()"
exec(compile(framework, "/site-packages/framework.py", "exec"))
def lines_run(depth):
    events = []
    def trace(frame, event, _):
        events.append(event)
        return trace
    def view():
        sys.settrace(trace)
        os.getenv("A")
        sys.settrace(None)
    serve(depth, view)
    return events.count("line")
"""


def test_key_read_once_needs_a_restart_and_key_read_in_a_loop_does_not(scripted, watch):
    scripted.change({"A": "1", "B": "1"})
    watch(scripted, "--", sys.executable, "-c", LOOP)
    scripted.wait_for_report(read=["A", "B"], never_read=["GREETING"], restart_needed=[])

    scripted.change({"A": "2", "B": "2", "GREETING": "unread"})

    scripted.wait_for_report(revision=3, restart_needed=["A"], may_need_restart=[])


def test_only_changing_back_clears_the_need(scripted, probe):
    program = probe(scripted)
    program.ask("'LATE' in os.environ")

    scripted.change({"LATE": "added"}, unset=["GREETING"])
    scripted.wait_for_report(restart_needed=["GREETING", "LATE"], effect="stale")
    scripted.change({"GREETING": "hello"}, unset=["LATE"])
    scripted.wait_for_report(revision=3, restart_needed=[], effect="in_use")


def test_bulk_read_only_may_need_a_restart(scripted, probe):
    scripted.change({"A": "1", "B": "1"})
    probe(scripted).ask("settings = dict(os.environ)")

    scripted.change({"A": "2"})

    scripted.wait_for_report(revision=3, may_need_restart=["A"], restart_needed=[], never_read=[])


def test_callback_covers_its_keys_while_it_works(scripted, probe):
    program = probe(scripted)
    program.ask("def parse(change): int(change.current['GREETING'])")
    program.ask("__import__('runtime_watcher').start().on_change(parse, ['GREETING'])")

    scripted.change({"GREETING": "1"})
    scripted.wait_for_report(revision=2, restart_needed=[], callback_failures=[])
    scripted.change({"GREETING": "one"})
    scripted.wait_for_report(restart_needed=["GREETING"], callback_failures=["parse: ValueError"])


def test_tracking_can_be_turned_off(scripted, probe):
    program = probe(scripted, "--no-read-tracking")

    scripted.change({"GREETING": "changed"})

    scripted.wait_for_report(revision=2, tracking=False, read=[], restart_needed=[])
    assert program.ask("sys.modules['runtime_watcher.agent.reads'].sites") == {}


def test_endless_names_are_not_all_remembered(scripted, probe):
    program = probe(scripted)

    program.ask("for n in range(20_000): os.getenv(f'UNKNOWN_{n}')")

    program.wait_to_answer("len(sys.modules['runtime_watcher.agent.reads'].sites)", 2000)
    scripted.wait_for_report(read=["GREETING"])


def test_read_from_a_known_line_does_little_for_each_call_below_it(scripted, probe):
    program = probe(scripted)
    program.ask(COUNT_LINES)

    shallow, deep = program.ask("[lines_run(depth) for depth in (10, 10, 110)][1:]")

    assert 0 < deep - shallow <= 4 * 100
