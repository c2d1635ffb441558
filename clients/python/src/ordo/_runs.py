"""Starting a workflow, and waiting for its run."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _json
from ._errors import TimedOutError, faults_content
from ._transport import Transport, Write

_BY_KEY = Write(9 * 60, faults_content)  # the server knows a key for ten minutes
_PAST_ALL_RESULTS = 2**31 - 1


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult:
    """How a run has ended."""

    status: str
    """SUCCESS, or another of the server's statuses, such as FAILURE or CANCELLED."""
    results: Mapping[str, list[Any]]
    """The payloads that reached each terminal, by its node id."""
    error: str | None
    truncated: bool
    """Some results were over the server's bounds, and are left out."""
    dead_letters: int

    @property
    def succeeded(self) -> bool:
        return self.status == "SUCCESS"


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """A run that has been started. It outlasts restarts of the server, and this client."""

    id: str
    session_id: str
    workflow_id: str
    _transport: Transport = field(repr=False, compare=False)

    def status(self) -> str:
        """Returns its status now, such as QUEUED, RUNNING or SUCCESS."""
        return str(self._describe()["status"])

    def wait(self, *, timeout: float = math.inf) -> RunResult:
        """Waits until the run has ended, well or badly. After `timeout` seconds it raises TimedOutError."""
        path = f"/api/executions/{self.id}/results"
        deadline, pause = time.monotonic() + timeout, 0.01
        # Unlike the run's status, this route does not count against a key's rate.
        while not self._transport.call("GET", path, query={"afterCursor": _PAST_ALL_RESULTS})["complete"]:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimedOutError(f"it is still going after {timeout:g} s", place=f"run {self.id}", mend="wait again")
            self._transport.closed.wait(min(pause, left))
            pause = min(pause * 1.5, 0.5)
        page = self._transport.call("GET", path)
        results: dict[str, list[Any]] = {}
        for event in page["events"]:
            if event["kind"] == "RESULT" and "payload" in event:
                results.setdefault(event["nodeId"], []).append(event["payload"])
        return RunResult(
            status=page["status"],
            results=results,
            error=None if page["status"] == "SUCCESS" else self._describe().get("error"),
            truncated=page["truncated"],
            dead_letters=page.get("deadLetters", 0),
        )

    def _describe(self) -> Any:
        return self._transport.call("GET", f"/api/executions/{self.id}")["data"]


def start(
    transport: Transport, workflow: str, payload: object, priority: float | None, headers: Mapping[str, str]
) -> Run:
    session_id, workflow_id = workflow.split("/", 1) if "/" in workflow else ("default", workflow)
    body = {"sessionId": session_id, "workflowId": workflow_id, "payload": payload, "options": {"priority": priority}}
    answer = transport.call(
        "POST", "/api/workflow/start", body=_json.dumps(body, workflow), headers=headers, write=_BY_KEY
    )
    return Run(id=answer["data"]["executionId"], session_id=session_id, workflow_id=workflow_id, _transport=transport)
