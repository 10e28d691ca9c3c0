import pytest

from tests.unmodified.changes import change_login, roll_out_a_wrong_password, wait_until_in_use
from tests.unmodified.running import new_login, running

PROMPTLY = ["--quiet-period=0.05", "--jitter=0", "--min-uptime=0.5", "--health-failures=2"]


@pytest.fixture
def change_logins(stack, postgres, redis_url):
    """Two changes of the database user, then a rollout of a wrong password. Gives the failures."""

    def change(name):
        login = new_login(postgres)
        app_id = stack.create_application(login)
        environment = stack.watcher_environment(app_id)
        program = running(name, environment, *PROMPTLY, broker=redis_url, pause=0.15)
        with program as (watcher, traffic):
            wait_until_in_use(stack, app_id)

            for _ in range(2):
                login = change_login(stack, app_id, postgres, login)
                assert traffic.next_answers() == {login["DB_USER"]}, watcher.output
            rollout = roll_out_a_wrong_password(stack, app_id)

            assert rollout["state"] == "rolled_back", watcher.output
            wait_until_in_use(stack, app_id)
            assert traffic.next_answers() == {login["DB_USER"]}
        return traffic.failures

    return change
