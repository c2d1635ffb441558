import pytest
from support import PATIENCE, make_key, until

import ordo

WORKFLOW = b"""
workflowId: approve
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: ask, type: WAIT_FOR_SIGNAL, config: {signal: go}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges:
  - {source: in, target: ask}
  - {source: ask, target: out}
"""


@pytest.fixture(autouse=True)
def _applied(client):
    client.request("POST", "/api/bus/apply", query={"file": "approve.yaml"}, body=WORKFLOW)


def decide(client, run, decision):
    until(lambda: client.request("GET", "/api/sessions/default/approvals")["data"])
    client.request("POST", f"/api/executions/{run.id}/nodes/ask/signal", query={"name": "go", "decision": decision})


def test_a_run_is_started_once_and_awaited_over_a_kill(server, proxy, connect, client, background):
    proxy.lose_answer(then=server.restart)
    run = connect(proxy).start("approve", {"id": 2**63 - 1})
    assert [each["executionId"] for each in client.request("GET", "/api/executions")["data"]] == [run.id]
    with pytest.raises(ordo.TimedOutError, match=run.id):
        run.wait(timeout=0.02)
    waiting = background(run.wait)
    server.restart()
    decide(client, run, "approve")
    result = waiting.result(PATIENCE)
    assert (result.succeeded, result.results, run.status()) == (True, {"out": [{"id": 2**63 - 1}]}, "SUCCESS")


def test_a_key_names_one_run_and_a_failure_is_a_result(client):
    run = client.start("default/approve", idempotency_key="A-1")
    assert client.start("approve", idempotency_key="A-1") == run
    decide(client, run, "reject")
    result = run.wait()
    assert (result.succeeded, result.results) == (False, {})
    assert "reject" in result.error
    with pytest.raises(ordo.NotFoundError):
        client.start("missing")


def test_a_run_is_awaited_in_a_session_whose_id_no_path_may_hold(server, connect, client):
    admin = connect(server, key=make_key(client, "admin", "ADMIN"))  # with keys, no path may hold a semicolon
    nodes = [{"nodeId": "in", "type": "API_TRIGGER"}, {"nodeId": "out", "type": "CONSOLE_TERMINAL"}]
    workflow = {"workflowId": "w", "description": "d", "nodes": nodes, "edges": [{"source": "in", "target": "out"}]}
    labels = dict.fromkeys(["name", "description", "initiator", "projectPath"], "x")
    admin.request("POST", "/api/bus/apply", body={"sessionId": "eu;desk", "workflows": {"w": workflow}, **labels})
    run = admin.start("eu;desk/w", {"n": 1})
    assert (run.session_id, run.wait().results) == ("eu;desk", {"out": [{"n": 1}]})
