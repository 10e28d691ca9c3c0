"""What is refused when a rotation is made or changed, and what is kept secret."""

from django.db import connection

from envvars.models import Rotation
from envvars.writing import lifecycle
from tests.fixtures import SHOP, plain
from tests.support.logins import ADMIN_PASSWORD, fresh
from tests.support.rotations import FIRST

SECRET = "hunter2"
AT = f"admin:{SECRET}@127.0.0.1:PORT"


def refusal(answer):
    assert answer.status_code in (400, 409), answer.content
    assert SECRET not in answer.content.decode()
    return answer.json()["detail"]


def make(caller, route=SHOP, **fields):
    body = {"name": "new", "users": ["a", "b"], "user_key": "U", "password_key": "P", **fields}
    return caller.post(f"{route}/rotations/", body)


def test_bad_urls_are_refused_by_name_before_any_connection(root, shop, postgres, start_proxy):
    proxy = start_proxy(postgres.port)
    for url, cause in {
        f"{AT}/shop": "must start with postgresql://",
        f"mongodb+srv://{AT}": "must start with",
        f"postgresql://admin:{SECRET}/x@127.0.0.1:PORT/": "write @ as %40",
        f"postgresql://admin:1?{SECRET}@127.0.0.1:PORT/": "write @ as %40",
        f"postgresql://admin:[{SECRET}@127.0.0.1:PORT/": "not a URL",
        f"postgresql://admin:{SECRET}@/shop": "USER:PASSWORD@HOST",
        f"postgresql://admin:{SECRET}@%2Fnowhere/shop": "USER:PASSWORD@HOST",
        f"postgresql://admin:{SECRET}@127.0.0.1:99999/": "USER:PASSWORD@HOST",
        f"postgresql://{AT},127.0.0.1:PORT/": "at most 1 host",
        f"postgresql://{AT}/a%00b": "one line",
        f"postgresql://{AT}/{'x' * 2000}": "at most 2000",
        f"postgresql://{AT}/?sslmode=maybe": "sslmode takes disable",
        **{
            f"{scheme}://{AT}/?{option}=x": f"not the option {option}"
            for scheme, options in {
                "postgresql": "host hostaddr service passfile sslkey sslrootcert options",
                "mysql": "read_default_file local_infile unix_socket ssl_ca init_command",
                "mongodb": "tlsCAFile tlsCertificateKeyFile authMechanism proxyHost",
                "rediss": "ssl_keyfile ssl_ca_certs host path",
            }.items()
            for option in options.split()
        },
    }.items():
        assert cause in refusal(make(root, url=url.replace("PORT", str(proxy.port)))), url
    assert (proxy.accepted, Rotation.objects.count()) == (0, 0)


def test_database_name_stays_a_name(rig, root, postgres, start_proxy):
    other = start_proxy(postgres.port)
    url = rig.url.removesuffix("postgres") + f"port%3D{other.port}%20dbname%3Dpostgres"
    assert "does not exist" in refusal(make(root, url=url))
    assert other.accepted == 0


def test_what_cannot_work_is_refused_by_name(rig, root, group, settings):
    root.write("shared", INHERITED="1")
    admin = rig.url.split("//")[1].split(":")[0]
    for fields, cause in [
        ({"name": "main"}, "already"),
        ({"name": "a/b"}, "name: use up to 64"),
        ({"users": [rig.a, rig.a]}, "two different"),
        ({"users": [rig.a, "a\nb"]}, "one line"),
        ({"users": [rig.a, admin]}, "cannot be one of the users"),
        ({"users": [rig.a, "nobody"]}, "users: PostgreSQL has no user nobody"),
        ({"user_key": "HYAC_URL"}, "user_key:"),
        ({"user_key": "P"}, "a variable each"),
        ({"password_key": "DB_PASSWORD"}, "the rotation main manages DB_PASSWORD"),
        ({"password_key": "DATABASE_URL"}, "is a template"),
        ({"password_key": "INHERITED"}, "comes from the group shared"),
        ({"every_seconds": 0}, "every_seconds:"),
        ({"url": rig.url.replace("adm1n", SECRET)}, "password authentication failed"),
    ]:
        assert cause in refusal(make(root, **{"url": rig.url, "users": rig.users, **fields}))
    lifecycle.create(root.actor, "blog")
    twin = make(root, "/api/v1/applications/blog", url=rig.url, users=rig.users)
    assert "another rotation has one of these users" in refusal(twin)

    settings.HYAC_ROTATION_HOSTS = []
    assert "HYAC_ROTATION_HOSTS" in refusal(make(root, url=rig.url))
    rig.start()
    assert "HYAC_ROTATION_HOSTS" in rig.sweep()["note"]
    assert Rotation.objects.count() == 1
    assert all(rig.works((user, FIRST)) for user in rig.users)


def test_missing_variable_is_warned_of_and_made_and_a_third_user_is_left(rig, root):
    root.write(U=plain("legacy"))
    users = [fresh("a"), fresh("b")]
    rig.logins.add_users(*users, password=FIRST)
    made = make(root, url=rig.logins.add_administrator(users), users=users).json()
    assert made["note"].startswith("There is no variable P yet.")
    rig.pk, rig.route = Rotation.objects.get(name="new").pk, f"{SHOP}/rotations/new/"
    rig.start()
    assert "U holds a third user" in rig.until("waiting")["events"][1]["text"]
    shown = {row["key"]: row["value"] for row in root.get(f"{SHOP}/variables/").json()["results"]}
    assert (shown["U"], shown["P"]) == (users[0], None)


def test_administrator_and_pace_can_be_changed(rig, root, postgres, start_proxy):
    weak = rig.logins.add_administrator(rig.users, without="pg_signal_backend")
    assert "pg_signal_backend" in refusal(root.patch(rig.route, {"url": weak}))
    successor = rig.logins.add_administrator(rig.users)
    changed = root.patch(rig.route, {"url": successor, "every_seconds": 3600}).json()
    assert changed["next_run_at"]
    due = rig.row.get().next_run_at
    assert root.patch(rig.route, {"every_seconds": 3600}).status_code == 200
    assert rig.row.get().next_run_at == due
    rig.logins.run("ALTER ROLE {} NOLOGIN", rig.url.split("//")[1].split(":")[0])
    rig.start()
    rig.until("waiting")
    assert root.patch(rig.route, {"every_seconds": None}).json()["next_run_at"] is None

    elsewhere = start_proxy(postgres.port).reroute(successor)
    assert root.patch(rig.route, {"url": elsewhere}).status_code == 200
    rig.logins.run("ALTER ROLE {} PASSWORD 'of-staging'", rig.b)
    assert "refuses the published login" in refusal(root.patch(rig.route, {"url": successor}))
    root.delete(rig.route)
    keys = {"user_key": "DB_USER", "password_key": "DB_PASSWORD"}
    swapped = {"user_key": "DB_PASSWORD", "password_key": "DB_USER"}
    assert "swapped" in refusal(make(root, url=successor, users=rig.users, **swapped))
    assert "refuses the login" in make(root, url=successor, users=rig.users, **keys).json()["note"]


def test_no_password_is_stored_logged_or_shown(rig, root, caplog):
    caplog.set_level("DEBUG")
    rig.start()
    rig.until("waiting")
    stored = connection.database
    everything = [list(stored[name].find()) for name in stored.list_collection_names()]
    shown = [root.get(rig.route + path).content for path in ("", "runs/", "runs/1/")]
    text = f"{everything} {shown} {caplog.text}"
    assert rig.a in text
    for secret in ADMIN_PASSWORD, "adm1n", FIRST, rig.login[1][8:]:
        assert secret not in text
