from decimal import Decimal

import pytest
from support import PATIENCE, payloads

import ordo

TOPIC = "Limit/risk/fx/EUR"


@pytest.fixture
def owner(server, connect):
    owner = connect(server, application="risk")
    owner.publish(TOPIC, {"max": 1, "rate": Decimal("0.12345678901234567890")}, editable=True)
    return owner


def test_the_owner_accepts_changes_and_rejects(server, connect, owner, background):
    asker = connect(server, application="desk", decimals=True)
    requests = owner.edit_requests()

    asked = background(asker.edit, TOPIC, {"max": 2}, wait=PATIENCE)
    request = next(requests)
    assert (request.topic, request.requester, request.patch) == (TOPIC, "desk", {"max": 2})
    assert (request.current["max"], request.proposed) == (1, {"max": 2, "rate": 0.12345678901234567890})
    assert request.accept() == asked.result(PATIENCE)
    assert payloads(asker)[-1] == {"max": 2, "rate": Decimal("0.12345678901234567890")}
    with pytest.raises(ordo.ConflictError):
        asker.edit(TOPIC, {"max": 3}, version=request.version)

    asked = background(asker.edit, TOPIC, {"max": 9}, wait=PATIENCE)
    assert next(requests).accept({"max": 5}) == asked.result(PATIENCE)
    assert payloads(asker)[-1] == {"max": 5}

    asked = background(asker.edit, TOPIC, {"max": 9}, wait=PATIENCE)
    next(requests).reject("too high")
    with pytest.raises(ordo.RejectedError, match="too high"):
        asked.result(PATIENCE)


def test_an_answer_that_is_too_late_does_not_end_the_loop(client, owner, background):
    with pytest.raises(ordo.TimedOutError):
        client.edit(TOPIC, {"max": 2}, wait=0.01)
    requests = owner.edit_requests()
    for change, kind in [
        ({"editable": True}, ordo.ConflictError),
        ({"editable": False}, ordo.ForbiddenError),
        ({"voided": True}, ordo.NotFoundError),
    ]:
        owner.publish(TOPIC, {"max": 1}, editable=True)
        asked = background(client.edit, TOPIC, {"max": 3}, wait=PATIENCE)
        request = next(requests)
        owner.publish_atomically([ordo.Draft(TOPIC, {"max": 4}, **change)])
        assert request.accept() is None
        with pytest.raises(kind):
            asked.result(PATIENCE)


def test_an_open_edit_outlasts_a_kill_on_both_sides(server, client, owner, background):
    requests = owner.edit_requests()
    asked = background(client.edit, TOPIC, {"max": 2}, wait=PATIENCE)
    first = next(requests)
    server.restart()
    again = next(requests)
    assert again.id == first.id
    assert again.accept() == asked.result(PATIENCE)
    assert [payload["max"] for payload in payloads(client)] == [1, 2]


def test_an_edit_whose_answer_is_lost_is_made_once(proxy, connect):
    client = connect(proxy, server_edits=True)
    version = client.publish(TOPIC, {"max": 1}, editable=True)
    proxy.lose_answer()
    assert client.edit(TOPIC, {"max": 2}, version=version, wait=PATIENCE) > version
    assert payloads(client) == [{"max": 1}, {"max": 2}]
