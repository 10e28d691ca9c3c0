"""What an operator does to a program's database login. The tests and the benchmark share it."""

from tests.support.waiting import wait_until
from tests.unmodified.running import lock, new_login


def change_login(api, app_id, postgres, old):
    """Lock the old user as soon as the server says that the new one is in use."""
    new = new_login(postgres)
    route, until = f"applications/{app_id}/changes/", {"wait": 55, "until": "in_use"}
    delivery = api.call("POST", route, {"set": new}, params=until)["delivery"]
    assert delivery["effect"] == "in_use", delivery
    lock(postgres, old["DB_USER"])
    return new


def roll_out_a_wrong_password(api, app_id):
    """The rollout, once it has ended."""
    route = f"applications/{app_id}/rollouts/"
    body = {"set": {"DB_PASSWORD": "wrong"}, "steps": [100], "hold_seconds": 1}
    made = api.call("POST", route, body)

    def ended():
        rollout = api.call("GET", f"{route}{made['id']}/")
        return rollout["ended_at"] and rollout

    return wait_until(ended, timeout=120, interval=0.3)


def wait_until_in_use(api, app_id):
    def effects():
        return {each["effect"] for each in api.instances(app_id) if each["state"] == "running"}

    wait_until(lambda: effects() == {"in_use"}, interval=0.3)
