import time
from unittest.mock import Mock

import pytest

from applications import members, tokens
from applications.errors import Unauthenticated
from envvars.gateway.admission import Shared


def test_requests_that_wait_together_share_a_look_up_and_a_later_one_gets_its_own():
    shared, look_up, arrived = Shared(), Mock(side_effect=range(3)), time.monotonic() - 1
    assert [shared.get(key, arrived, look_up) for key in "aaba"] == [0, 0, 1, 0]
    assert shared.get("a", time.monotonic(), look_up) == 2


def test_look_up_does_not_serve_a_request_that_arrived_while_it_ran():
    shared, arrivals = Shared(), []
    shared.get("a", 0, lambda: arrivals.append(time.monotonic()))
    with pytest.raises(Unauthenticated):
        shared.get("a", arrivals[0], Mock(side_effect=Unauthenticated("The token is revoked.")))


def test_stream_that_is_asked_for_just_after_a_revocation_is_refused(
    root, editor, app_token, listen
):
    reader = app_token("read")
    assert [listen(caller).response.status for caller in (reader, editor)] == [200, 200]
    tokens.revoke(root.actor, "shop", reader.actor.token_id)
    members.grant(root.actor, "shop", "ed", "viewer")
    assert [listen(caller).response.status for caller in (reader, editor)] == [401, 403]
