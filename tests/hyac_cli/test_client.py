"""What the command does when the way to the server misbehaves."""

import http.server
import threading

import httpx
import pytest

from hyac_cli.exits import Code
from hyac_site.stack.ports import free_port
from tests.fixtures import published


@pytest.fixture
def losing_first_answer(server, cleanup):
    """A proxy that passes a write on, calls `meanwhile`, and hangs up instead of answering."""

    def start(meanwhile):
        seen = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                headers = dict(self.headers)
                answer = httpx.post(server.url + self.path, content=body, headers=headers)
                seen.append(self.path)
                if len(seen) == 1:
                    meanwhile()
                    return
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)

        proxy = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        cleanup.callback(proxy.shutdown)
        return f"http://127.0.0.1:{proxy.server_port}"

    return start


def test_stored_revision_is_told_behind_a_proxy_that_answers_waits_with_its_own_504(
    hyac, server, cleanup
):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = httpx.request(
                self.command, server.url + self.path, content=body, headers=dict(self.headers)
            )
            is_wait = "wait=" in self.path
            self.send_response(504 if is_wait else answer.status_code)
            self.end_headers()
            self.wfile.write(b"<h1>Gateway time-out</h1>" if is_wait else answer.content)

        do_POST = do_GET

    proxy = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
    cleanup.callback(proxy.shutdown)

    run = hyac("set", "A=1", "--wait", HYAC_URL=f"http://127.0.0.1:{proxy.server_port}")

    assert (run.code, "Revision 1 is stored" in run.err) == (Code.UNCONFIRMED, True)


def test_a_lost_answer_is_asked_for_again_without_writing_twice(hyac, root, losing_first_answer):
    url = losing_first_answer(lambda: root.write(A="later"))

    run = hyac("set", "A=first", "--json", HYAC_URL=url)

    assert (run.code, run.json["revision"]) == (0, 1)
    assert published() == {"A": "later"}


def test_a_write_that_is_unsafe_to_repeat_is_not(hyac, root, losing_first_answer):
    root.write(A="1")
    url = losing_first_answer(lambda: root.write(A="later"))

    run = hyac("rollback", 0, HYAC_URL=url)

    assert (run.code, "may have been made" in run.err) == (Code.UNAVAILABLE, True)
    assert published() == {"A": "later"}


@pytest.mark.parametrize(
    ("environment", "code", "said"),
    [
        ({}, Code.UNAVAILABLE, "did not answer"),
        ({"HYAC_URL": ""}, Code.USAGE, "Set HYAC_URL"),
        ({"HYAC_URL": "http://me:hunter2@127.0.0.1"}, Code.USAGE, "Set HYAC_URL"),
        ({"HYAC_TOKEN": "hunter2\nmore"}, Code.USAGE, "Set HYAC_TOKEN"),
        ({"HYAC_URL": "https://127.0.0.1", "HYAC_CA_FILE": "absent"}, Code.USAGE, "HYAC_CA_FILE"),
    ],
)
def test_a_bad_set_up_gets_one_line_with_no_credential(run_hyac, environment, code, said):
    defaults = {"HYAC_URL": f"http://127.0.0.1:{free_port()}", "HYAC_TOKEN": "hunter2"}

    run = run_hyac("list", "-a", "shop", **{**defaults, **environment})

    assert (run.code, len(run.err.splitlines())) == (code, 1)
    assert said in run.err
    assert "hunter2" not in run.err


def test_proxy_settings_are_read_as_the_watcher_reads_them(hyac, other_service):
    proxy = f"http://ann:hunter2@{other_service.address}"
    settings = {"http_proxy": proxy, "no_proxy": "localhost,fd00::/8"}

    assert hyac("list", **settings).code == 0
    assert other_service.asked == []
    run = hyac("list", HYAC_URL="http://env.invalid", **settings)
    assert other_service.asked[0].startswith("http://env.invalid/api/v1/")
    assert (run.code, "not as Hyac Env does" in run.err) == (Code.UNAVAILABLE, True)

    for bad, code in [(f"http://ann:hunter2@127.0.0.1:{free_port()}", Code.UNAVAILABLE)] + [
        (address, Code.USAGE) for address in ("socks5://ann:hunter2@127.0.0.1", "http://hunter2:x")
    ]:
        run = hyac("list", HYAC_URL="http://env.invalid", http_proxy=bad, no_proxy="")
        assert (run.code, "NO_PROXY" in run.err, "hunter2" in run.err) == (code, True, False)


@pytest.mark.parametrize("page", ["/admin", "/admin/applications/shop", "/api/v1"])
def test_an_address_that_was_copied_from_a_browser_gets_advice(run_hyac, other_service, page):
    run = run_hyac("whoami", HYAC_URL=f"http://{other_service.address}{page}/", HYAC_TOKEN="any")

    assert run.err.endswith(f"without {page}.\n")


@pytest.mark.parametrize(
    "command",
    [
        "rotations create main --user a --user b --user-key U --password-key P -a shop",
        "rotations change main --url -a shop",
        "login https://hyac.example",
        "get DB_URL -a shop",
        "whoami",
    ],
)
def test_a_secret_among_the_arguments_is_not_repeated(run_hyac, command):
    run = run_hyac(*command.split(), "redis://admin:hunter2@db")

    assert (run.code, "at the prompt" in run.err, "hunter2" in run.err) == (Code.USAGE, True, False)


def test_an_address_may_have_any_letters(run_hyac, other_service):
    run_hyac("whoami", HYAC_URL=f"http://{other_service.address}/büro", HYAC_TOKEN="any")

    assert other_service.asked == ["/b%C3%BCro/api/v1/me/"]
