def test_express_under_npm_start_fails_no_request(change_logins):
    assert change_logins("express") == []


def test_celery_worker_loses_no_task(change_logins):
    assert change_logins("celery") == []
