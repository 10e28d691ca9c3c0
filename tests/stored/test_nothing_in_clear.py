import base64
import secrets
import sys

import httpx
from pymongo import MongoClient

from tests.stored.tour import tour
from tests.support.receiver import Receiver

# Every value has this in it, so one search finds any of them.
MARK = f"canary{secrets.token_hex(8)}"


def send_what_is_refused(stack, credentials):
    shop = "applications/shop"
    revoked = {"Authorization": f"Bearer {credentials['revoked token']}"}
    for method, path, options in [
        ("POST", f"{shop}/changes/", {"json": {"set": {f"{MARK} =": MARK}}}),
        ("POST", f"{shop}/changes/", {"json": {"set": {"A": MARK * 5000}}}),
        ("POST", f"{shop}/changes/", {"json": {"set": {"SECRET": MARK}, "base_revision": 1}}),
        ("POST", f"{shop}/changes/", {"json": {"set": {"A": {"value": MARK, "type": "integer"}}}}),
        ("POST", f"{shop}/changes/", {"json": {"set": {"A": MARK}}, "headers": revoked}),
        ("POST", f"{shop}/changes/", {"content": f'{{"set": {{"A": "{MARK}'}),
        ("POST", f"{shop}/import/", {"files": {"file": (".env", f'A="{MARK}\n')}}),
        ("PUT", f"{shop}/variables/A={MARK}/", {"json": {}}),
        ("GET", f"{shop}/nothing/{MARK}/?token={stack.token}", {}),
        ("GET", f"{shop}/stream/", {"headers": {"Authorization": f"Bearer {MARK}"}}),
        ("GET", f"{shop}/variables/", {"headers": {"Authorization": f"Basic {stack.token}"}}),
    ]:
        assert stack.http.request(method, path, **options).is_client_error, path


def log_in(stack):
    """Wrongly and then rightly. Returns the session's cookie."""
    with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
        browser.get("/admin/login/")
        for name, password in (MARK, MARK), (stack.admin_user, stack.admin_password):
            form = {"username": name, "password": password}
            form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
            browser.post("/admin/login/", data=form)
        assert browser.get("/admin/applications/shop/").status_code == 200
        return browser.cookies[f"hyac_session_{stack.port}"]


def everything_kept(stack):
    """By place. The oplog has every state that each row was ever in."""
    with MongoClient(stack.mongo_url) as client:
        database = client.get_default_database()
        for rows in (
            client.local["oplog.rs"],
            *(database[n] for n in database.list_collection_names()),
        ):
            yield rows.full_name, b"".join(rows.find_raw_batches())
    with stack.redis.client() as client:
        client.config_set("rdbcompression", "no")
        yield "Redis", b"".join(key + (client.dump(key) or b"") for key in client.scan_iter())
    for log in (stack.folder / "logs").iterdir():
        yield log.name, log.read_bytes()


def spellings(text):
    """As it is, and its middle in base64 at each of the three alignments."""
    yield text.encode()
    for shift in range(3):
        yield base64.b64encode(text.encode()[shift:])[:-4]


def test_no_dump_or_log_holds_a_value_or_a_credential(start_stack, cleanup, spawn, tmp_path):
    stack = start_stack(HYAC_WEBHOOK_ALLOWED_NETWORKS="127.0.0.1/32", HYAC_LOG_LEVEL="DEBUG")
    receiver = cleanup.enter_context(Receiver())
    credentials = tour(stack, lambda name: f"{MARK}-{name}", receiver)
    login = {"HYAC_URL": stack.url, "HYAC_TOKEN": credentials["token"], "HYAC_APP_ID": "shop"}
    program = sys.executable, "-c", "import os; os.environ['SECRET']; print('up'); input()"
    options = "--cache", str(tmp_path / "cache"), "--"
    watcher = spawn(sys.executable, "-m", "runtime_watcher", *options, *program, env=login)
    watcher.wait_for("up")
    assert MARK in stack.variables("shop")["SECRET"]
    send_what_is_refused(stack, credentials)
    cookie = log_in(stack)
    stack.manage("backup", str(tmp_path / "backup"))

    kept = dict(everything_kept(stack))
    kept |= {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    kept |= {"watcher": watcher.output.encode(), "webhooks": str(receiver.requests).encode()}
    hidden = {
        "a value": MARK,
        "the cookie": cookie,
        "the password": stack.admin_password,
        "the personal token": stack.token,
        "the keyring": stack.environment["HYAC_KEYRING"],
        **credentials,
    }
    found = [
        (what, place)
        for what, text in hidden.items()
        for place, data in kept.items()
        if any(spelling in data for spelling in spellings(text[-40:]))
    ]
    assert not found
    # Names are not secret, and show that the search does see what is there.
    assert all(
        b"IMPORTED" in kept[place] for place in ("local.oplog.rs", "hyac_env.hyac_variables")
    )
    assert b"/changes/" in kept["server.log"]
