"""Other tests can only fail if these tools work."""

import socket

import pytest

from tests.support.waiting import wait_until


def connect(proxy):
    return socket.create_connection(("127.0.0.1", proxy.port), timeout=30)


def ping(connection, timeout=30):
    connection.settimeout(timeout)
    connection.sendall(b"PING\r\n")
    return connection.recv(7)


def test_frozen_proxy_holds_bytes_until_it_resumes(start_proxy, redis_server):
    proxy = start_proxy(redis_server.port)
    with connect(proxy) as connection:
        assert ping(connection) == b"+PONG\r\n"
        proxy.freeze()
        with pytest.raises(TimeoutError):
            ping(connection, timeout=0.2)
        proxy.resume()
        connection.settimeout(30)
        assert connection.recv(7) == b"+PONG\r\n"


def test_silenced_connection_stays_silent_while_new_ones_work(start_proxy, redis_server):
    proxy = start_proxy(redis_server.port)
    with connect(proxy) as old:
        ping(old)
        proxy.silence()
        proxy.resume()
        with connect(proxy) as new:
            assert ping(new) == b"+PONG\r\n"
        with pytest.raises(TimeoutError):
            ping(old, timeout=0.2)


def test_cut_proxy_closes_open_and_new_connections(start_proxy, redis_server):
    proxy = start_proxy(redis_server.port)
    with connect(proxy) as old:
        ping(old)
        proxy.cut()
        with connect(proxy) as new:
            assert old.recv(1) == new.recv(1) == b""


def test_page_reports_script_errors_and_csp_violations(page, page_problems):
    page.route(
        "http://127.0.0.1/",
        lambda route: route.fulfill(
            content_type="text/html",
            headers={"Content-Security-Policy": "style-src 'none'"},
            body="<style>p {}</style><script>missing()</script>",
        ),
    )
    page.goto("http://127.0.0.1/")
    wait_until(lambda: page.evaluate("true") and len(page_problems) == 2)
    assert "style-src" in str(page_problems)
    assert "missing is not defined" in str(page_problems)
    page_problems.clear()


def test_stack_serves_what_it_is_given(stack):
    app_id = stack.create_application({"A": "1", "B": "2"})
    assert stack.change(app_id, {"A": "3"}, unset=["B"]) == 2
    assert stack.variables(app_id) == {"A": "3"}
    assert stack.app_key(app_id).startswith("hyac_key_")
    assert stack.watcher_environment(app_id)["HYAC_TOKEN"].startswith("hyac_read_")
    assert "no issues" in stack.manage("check")
