import psutil
import pytest

from hyac_site.stack.ports import free_port
from tests.runtime_watcher.support.traffic import get
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

HEALTH = ["--health-failures=2", "--health-interval=0.3"]
ASK = "curl -fs --noproxy '*' http://127.0.0.1:{port}/health"
ASK_AT_PATH = "curl -fs --noproxy '*' --unix-socket {path} http://localhost/health"


def fails(scripted, site, greeting):
    """The cause, once only the generation from before is left."""
    # A master reports before its workers do.
    wait_until(lambda: len(scripted.running()) == len(site.descendants()))
    serving = {report["pid"] for report in scripted.running()}
    scripted.offer({"GREETING": greeting}, rollout=greeting)
    scripted.wait_for_report(effect="failed", offered_rollout=greeting)
    reports = scripted.wait_for_effect("failed")
    assert {report["pid"] for report in reports} == serving
    wait_until(lambda: {each.pid for each in site.descendants()} == serving)
    assert {(report["rollout"], *report["effect_keys"]) for report in reports} == {
        (None, "GREETING")
    }
    site.traffic.next_answers()
    return reports[0]["effect_cause"]


@pytest.mark.parametrize(
    ("server", "ask"), [("gunicorn-unix", ASK_AT_PATH), ("node", ASK)], ids=["unix", "tcp"]
)
def test_old_generation_serves_on_when_the_new_one_dies_or_is_unhealthy(
    scripted, serve, server, ask
):
    site = serve(server, *HEALTH, "--health-command", ask)

    # gunicorn exits with 1 if a second worker fails to boot while it stops for the first.
    causes = {f"the new generation exited with {code}" for code in (1, 3)}
    assert fails(scripted, site, "crash") in causes
    # The old one would have passed.
    assert fails(scripted, site, "sick") == "the health command exited with 22"
    scripted.change()

    assert all(report["healthy"] for report in scripted.wait_for_effect("in_use"))
    assert set(site.traffic.answers) == {"hello"}
    assert site.output.count("starting a new generation") == 2
    if server == "gunicorn-unix":
        assert sorted(path.name for path in site.where.parent.iterdir()) == ["s", "s.pid"]
        assert int(site.where.with_suffix(".pid").read_text()) == site.descendants()[0].pid


def test_health_command_that_hides_its_address_still_hears_only_the_new_generation(scripted, serve):
    # Quoted so that the watcher cannot tell it for the server's address.
    site = serve("node", *HEALTH, "--health-command", ASK.replace("{port}", "'{port}'"))

    assert fails(scripted, site, "sick") == "the health command exited with 22"
    assert site.traffic.next_answers() == {"hello"}


def test_generation_that_hangs_at_import_is_given_up(scripted, serve):
    site = serve("gunicorn", "--ready-timeout=2")

    assert fails(scripted, site, "hang") == "the new generation was still importing after 2 s"
    assert set(site.traffic.answers) == {"hello"}


def test_generation_on_another_port_takes_the_old_ones_place(scripted, serve):
    site = serve(["sh", "-c", "exec node copying.js ${{PORT:-{port}}}"], "--drain-period=0.5")
    site.traffic.close()
    port = free_port()

    scripted.change({"PORT": str(port)})
    scripted.wait_for_effect("in_use")

    assert get(port) == "hello"
    assert len(site.descendants()) == 1
    with pytest.raises(ConnectionRefusedError):
        get(site.where)


def test_overtaken_generation_never_serves_and_sigterm_ends_both(scripted, serve):
    site = serve("gunicorn")
    scripted.change({"GREETING": "hang"})
    overtaken = psutil.Process(int(site.wait_for(r"loading hang (\d+)")[1]))

    scripted.change({"GREETING": "slow"})
    scripted.wait_for_effect("in_use")

    assert not is_alive(overtaken)
    assert site.traffic.next_answers() == {"slow"}
    assert len(site.descendants()) == 2

    scripted.change({"GREETING": "slow again"})
    site.wait_for("loading slow again")
    site.traffic.close()
    both = site.descendants()

    assert site.stop() == 0
    assert not any(map(is_alive, both))
    assert {report["state"] for report in scripted.instances.values()} == {"exited"}


def test_program_that_cannot_share_its_socket_is_stopped_and_started(scripted, serve):
    site = serve("isolated")
    site.traffic.close()

    scripted.change({"GREETING": "second"})

    site.wait_for_log("give it --listen")
    scripted.wait_for_effect("in_use")
    assert get(site.where) == "second"


def test_such_a_program_has_failed_if_it_ends_before_it_listens(scripted, serve):
    slow_to_fail = 'if [ "$GREETING" = wrong ]; then sleep 2; exit 3; fi'
    site = serve(["sh", "-c", f"{slow_to_fail}; NODE_OPTIONS= exec node copying.js {{port}}"])
    site.traffic.close()

    scripted.change({"GREETING": "wrong"})

    [report] = scripted.wait_for_effect("failed")
    assert report["effect_cause"] == "the new generation exited with 3"
    assert wait_until(lambda: get(site.where), ignore=ConnectionRefusedError) == "hello"
