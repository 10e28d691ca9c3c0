"""The gateway source over TLS, through nginx with its default buffering."""

import socket
import types

import pytest

from hyac_site.stack.ports import free_port
from tests.support.certificates import certify, make_authority
from tests.support.waiting import wait_until

CONFIGURATION = """
daemon off;
master_process off;
user root root;  # Only root reads this. The default group may not exist.
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {{ proxy_pass {upstream}; }}
    }}
}}
"""


@pytest.fixture
def behind_nginx(stack, spawn, tmp_path):
    authority = make_authority(tmp_path / "authority")
    certify(tmp_path, authority=authority)
    port = free_port()
    (tmp_path / "nginx.conf").write_text(CONFIGURATION.format(port=port, upstream=stack.url))
    spawn("nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    wait_until(lambda: not socket.create_connection(("127.0.0.1", port)).close(), ignore=OSError)
    app_id = stack.create_application({"GREETING": "hello"})
    token = stack.create_token(app_id, "write")
    url = f"https://127.0.0.1:{port}"
    environment = {"HYAC_URL": url, "HYAC_TOKEN": token["token"], "HYAC_APP_ID": app_id}
    return types.SimpleNamespace(
        app_id=app_id, token=token, url=url, environment=environment, ca=authority
    )


def test_changes_writes_reports_and_revocation_pass(behind_nginx, stack, probe, tmp_path):
    app_id, cache = behind_nginx.app_id, tmp_path / "cache"
    program = probe(behind_nginx, "--ca-file", behind_nginx.ca, "--cache", cache)

    stack.change(app_id, {"GREETING": "changed"})
    program.wait_to_have("GREETING", "changed")
    revision = program.ask("__import__('runtime_watcher').start().set('A', 1)")
    wait_until(lambda: [each["revision"] for each in stack.instances(app_id)] == [revision])

    stack.call("DELETE", f"applications/{app_id}/tokens/{behind_nginx.token['id']}/")
    program.wait_for_log("error: .*the cache is erased")
    assert not cache.exists()
    assert program.get("GREETING") == "changed"
    assert behind_nginx.token["token"] not in program.output


def test_unknown_authority_and_wrong_name_are_refused(behind_nginx, watch):
    other_name = {"HYAC_URL": behind_nginx.url.replace("127.0.0.1", "localhost")}

    for process in [
        watch(behind_nginx),
        watch(behind_nginx, env={**other_name, "HYAC_CA_FILE": behind_nginx.ca}),
    ]:
        assert process.wait() == 78
        [line] = process.stderr
        assert "is not trusted" in line
