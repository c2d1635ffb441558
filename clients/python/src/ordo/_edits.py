"""Edits, for the one who asks and for the value's publisher."""

import secrets
import threading
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from . import _json
from ._errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    OrdoError,
    RejectedError,
    TimedOutError,
    faults_content,
)
from ._stream import Stream
from ._transport import Transport, Write

_LONGEST_WAIT_SECONDS = 300
_PROPOSED = object()


def _is_outcome(error: OrdoError) -> bool:
    return faults_content(error) or isinstance(error, ConflictError | RejectedError | TimedOutError)


_BY_ID = Write(9 * 60, _is_outcome)  # the server knows an edit's id for ten minutes


def ask(
    transport: Transport, topic: str, patch: object, version: int | None, wait: float, headers: Mapping[str, str]
) -> int:
    if not 0.001 <= wait <= _LONGEST_WAIT_SECONDS:
        raise InvalidError(f"it is {wait}", place="wait", mend=f"give 0.001 to {_LONGEST_WAIT_SECONDS} seconds")
    body = {
        "id": secrets.token_hex(16),
        "topic": topic,
        "patch": patch,
        "version": version,
        "timeoutMs": round(wait * 1000),
    }
    answer = transport.call(
        "POST", "/api/bus/edit", body=_json.dumps(body, topic), headers=headers, write=_BY_ID, takes_seconds=wait
    )
    return int(answer["sequenceNumber"])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class EditRequest:
    """Somebody's wish to change a value that this application has published."""

    id: str
    topic: str
    version: int
    requester: str
    patch: Any
    current: Any
    proposed: Any
    """`current` with the patch applied."""
    sequence_number: int
    traceparent: str | None
    tracestate: str | None
    _proposed_json: bytes = field(repr=False)
    _transport: Transport = field(repr=False)

    def accept(self, payload: object = _PROPOSED) -> int | None:
        """Stores the proposed value, with every digit, or else `payload`. Returns its sequence number.

        It returns None if it is too late: the edit has timed out or the value has changed, and the asker has been told.
        """
        text = self._proposed_json if payload is _PROPOSED else _json.dumps(payload, self.topic)
        try:
            answer = self._answer(b'"accept":true,"payload":%b' % text)
        except (ConflictError, NotFoundError, RejectedError, TimedOutError):
            return None
        except ForbiddenError as error:
            if error.place != self.topic:  # it is about the key, and not a value that is no longer editable
                raise
            return None
        return int(answer["sequenceNumber"])

    def reject(self, reason: str) -> None:
        """Gives the asker a RejectedError with this reason."""
        self._answer(b'"accept":false,"reason":%b' % _json.dumps(reason, "reason"))

    def _answer(self, members: bytes) -> Any:
        body = b'{"id":%b,%b}' % (_json.verbatim(self.id), members)
        return self._transport.call("POST", "/api/bus/edits/answer", body=body, write=_BY_ID)


class EditRequests:
    """An iterator of requests. One that is unanswered when it closes or reconnects is offered again."""

    def __init__(self, stream: Stream, transport: Transport) -> None:
        self._stream = stream
        self._transport = transport
        self._events = deque(stream.read())
        self._lock = threading.Lock()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> EditRequest:
        with self._lock:
            while not self._stream.closed.is_set():
                if not self._events:
                    self._events.extend(self._stream.read())
                elif (event := self._events.popleft())["event"] == "edit":
                    return self._request(event["data"])
        raise StopIteration

    def close(self) -> None:
        """Ends the loop at once. Any thread, or a signal handler, may call it."""
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, offer: Mapping[str, Any]) -> EditRequest:
        def as_usual(name: str) -> Any:
            return _json.loads(_json.verbatim(offer[name]), decimals=self._transport.decimals)

        return EditRequest(
            id=offer["id"],
            topic=offer["topic"],
            version=as_usual("version"),
            requester=offer["requester"],
            patch=as_usual("patch"),
            current=as_usual("current"),
            proposed=as_usual("proposed"),
            sequence_number=as_usual("sequenceNumber"),
            traceparent=offer.get("traceparent"),
            tracestate=offer.get("tracestate"),
            _proposed_json=_json.verbatim(offer["proposed"]),
            _transport=self._transport,
        )
