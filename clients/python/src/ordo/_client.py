"""The one object that a program talks to."""

import secrets
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from types import TracebackType
from typing import Any, Self, Unpack

from . import _edits, _json, _runs
from ._draft import Draft, PublishOptions, number_of
from ._edits import EditRequests
from ._errors import InvalidError, OrdoError
from ._lineage import Step, steps
from ._log import read_history, read_log
from ._message import Message, message_from
from ._publisher import Pending, Publisher
from ._query import Filters, Moment, Query, filter_list
from ._runs import Run
from ._settings import Tls, header_text, read_identity, read_servers
from ._snapshot import Snapshot
from ._stream import OnConnection, Stream
from ._subscription import Subscription, split_position
from ._transport import Transport, Write


class Client:
    """A client of one bus. Any thread may call it, and it connects when it first has to.

    Args:
        servers: `HOST:PORT` or a URL; several as a list or with commas. By default ORDO_SERVER, or 127.0.0.1:9858.
        key: An API key. By default ORDO_KEY.
        application: The name on what it publishes. By default the key's, or else the program's file name.
        tls: A PEM file of authorities, True for the system's, or an SSLContext. By default ORDO_TLS_CA.
        timeout: For how many seconds an outage is ridden out. `math.inf` is for ever.
        decimals: Read fractions as Decimal, with every digit, and not as float.
        server_edits: Let the server apply edits to this client's editable values.
    """

    def __init__(
        self,
        servers: str | Iterable[str] | None = None,
        *,
        key: str | None = None,
        application: str | None = None,
        tls: Tls = None,
        timeout: float = 30,
        decimals: bool = False,
        server_edits: bool = False,
    ) -> None:
        _check_timeout(timeout)
        self._transport = Transport(*read_servers(servers, tls), read_identity(key, application), timeout, decimals)
        self._publisher = Publisher(self._transport, server_edits=server_edits)
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"ordo.Client({','.join(map(str, self._transport.servers))!r})"

    def publish(self, topic: str, payload: object, **options: Unpack[PublishOptions]) -> int:
        """Stores a JSON value or bytes, and returns its sequence number. `Draft` describes the options."""
        return self._publisher.add([Draft(topic, payload, **options)], awaited=True).result()

    def send(self, topic: str, payload: object, **options: Unpack[PublishOptions]) -> Pending:
        """Queues a copy of a message, which is the fast way to store many. Follow it with `flush`.

        It blocks only while 65,536 messages or 16 MiB are unanswered. One that is refused does not stop the others.
        """
        return self._publisher.add([Draft(topic, payload, **options)], awaited=False)

    def flush(self) -> None:
        """Waits for all that was sent, and raises the first failure since the last flush."""
        self._transport.check_open()
        self._publisher.flush()

    def publish_atomically(self, drafts: Iterable[Draft]) -> range:
        """Stores all the messages side by side, or none. Returns their sequence numbers."""
        if not (batch := list(drafts)):
            return range(0)
        first = self._publisher.add(batch, awaited=True).result()
        return range(first, first + len(batch))

    def void(self, topic: str, **options: Unpack[PublishOptions]) -> int:
        """Takes a topic out of the cache, and returns the void's sequence number."""
        return self._publisher.add([Draft(topic, voided=True, **options)], awaited=True).result()

    def void_matching(self, filters: Filters) -> range:
        """Voids every cached topic that the filters select, at one place in the order. Returns the voids' numbers.

        A repeat would also take what was published in between, so a lost answer is an OutcomeUnknownError.
        """
        body = _json.dumps({"filters": filter_list(filters)}, "filters")
        self._follow_sends()
        answer = self._transport.call("POST", "/api/bus/void", body=body, write=Write())
        return range(answer["first"], answer["first"] + answer["count"])

    def last_application_sequence_number(self) -> int:
        """Returns the number on the application's last stored message, or 0: where to go on from after a crash."""
        self._follow_sends()
        return self._publisher.last_stored()

    def snapshot(self, filters: Filters = "*", *, where: str | None = None, as_of: Moment | None = None) -> Snapshot:
        """Returns the cached values that the filters select: the present ones, or those as of a number or a time."""
        query = {"filter": filter_list(filters), "where": where, "asOf": as_of}
        answer = self._transport.call("GET", "/api/bus/snapshot", query=query)
        return Snapshot(
            messages=tuple(map(message_from, answer["messages"])),
            sequence_number=answer["sequenceNumber"],
            position=answer["position"],
        )

    def log(
        self, filters: Filters = "*", *, from_: Moment | None = None, to: Moment | None = None
    ) -> Iterator[Message]:
        """Iterates over the journal, voids and both ends included. It ends at the time when the loop began."""
        return read_log(self._transport, filter_list(filters), from_, to)

    def history(self, topic: str, *, before: Message | int | None = None) -> Iterator[Message]:
        """Iterates over what the journal has of one topic, voids included, latest first."""
        return read_history(self._transport, topic, None if before is None else number_of(before))

    def subscribe(
        self,
        filters: Filters = "*",
        *,
        from_: Moment | None = None,
        after: str | None = None,
        where: str | None = None,
        conflate: bool = False,
        timeout: float | None = None,
        on_connection: OnConnection | None = None,
    ) -> Subscription:
        """Opens a stream: the cache, a SnapshotEnd, and every later message. What is published after this is in it.

        Args:
            from_: Start at this number or time, or at "now", with no snapshot.
            after: Go on after a position. It wins over `from_`.
            where: An expression that values must pass.
            conflate: Of what a topic had while the reader was behind, give only the newest.
            timeout: In place of the client's.
            on_connection: Called on the reader's thread: with the error when a connection is lost, and with None
                when one is made.
        """
        query = {
            "filter": filter_list(filters),
            "from": from_ if after is None else None,
            "after": split_position(after)[0],
            "where": where,
            "conflate": conflate or None,
        }
        parse = partial(_json.loads, decimals=self._transport.decimals)
        return Subscription(self._stream("/api/bus/stream", query, parse, timeout, on_connection), after)

    def edit(
        self,
        topic: str,
        patch: object,
        *,
        version: int | None = None,
        wait: float = 5,
        traceparent: str | None = None,
        tracestate: str | None = None,
    ) -> int:
        """Asks a value's publisher to apply a JSON merge patch, and returns the new value's sequence number.

        `version` is the sequence number of the value that the asker saw. The publisher has `wait` seconds to answer.
        """
        self._follow_sends()
        return _edits.ask(self._transport, topic, patch, version, wait, _trace_headers(traceparent, tracestate))

    def edit_requests(self, *, timeout: float | None = None, on_connection: OnConnection | None = None) -> EditRequests:
        """Opens the stream of others' edits to this application's editable values. The options are `subscribe`'s."""
        stream = self._stream("/api/bus/edits", {}, _json.loads_verbatim, timeout, on_connection)
        return EditRequests(stream, self._transport)

    def why(self, message: Message | int, *, causes_only: bool = False) -> Iterator[Step]:
        """Iterates over a message, its cause and inputs, theirs, and so on, latest first."""
        return steps(self._transport, "why", {"sequenceNumber": number_of(message), "causesOnly": causes_only})

    def effects(self, message: Message | int, *, causes_only: bool = False) -> Iterator[Step]:
        """Iterates over a message and all that followed from it, in order."""
        return steps(self._transport, "effects", {"sequenceNumber": number_of(message), "causesOnly": causes_only})

    def trace(self, trace_id: str) -> Iterator[Step]:
        """Iterates over the messages of one trace, in order."""
        return steps(self._transport, "trace", {"traceId": trace_id})

    def start(
        self,
        workflow: str,
        payload: object = None,
        *,
        idempotency_key: str | None = None,
        priority: float | None = None,
        traceparent: str | None = None,
        tracestate: str | None = None,
    ) -> Run:
        """Starts "session/workflow", or "workflow" in the session `default`, once.

        For ten minutes, a start with the same `idempotency_key` returns the same run, in any process.
        """
        key = secrets.token_hex(16) if idempotency_key is None else header_text(idempotency_key, "idempotency_key")
        self._follow_sends()
        headers = {"Idempotency-Key": key, **_trace_headers(traceparent, tracestate)}
        return _runs.start(self._transport, workflow, payload, priority, headers)

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Calls any other route, and returns its JSON, text or bytes. A body of bytes goes as it is, others as JSON.

        A GET is repeated until it is answered. Any other method is repeated only while it surely had no effect.
        """
        _check_timeout(timeout)
        if not path.startswith("/"):
            raise InvalidError(f"{path!r} is not a path", place="path", mend="start it with a slash")
        if body is not None:
            kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
            headers = {"content-type": kind} | {name.lower(): value for name, value in (headers or {}).items()}
        return self._transport.call(
            method,
            path,
            query=query,
            body=body if body is None or isinstance(body, bytes) else _json.dumps(body, "body"),
            headers={name: header_text(value, name) for name, value in (headers or {}).items()},
            write=None if method.upper() in ("GET", "HEAD") else Write(),
            timeout=timeout,
            read=self._transport.read_any,
        )

    def close(self) -> None:
        """Ends every subscription, and then flushes. It raises a failed send that no flush has reported."""
        self._close(wait=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        try:
            self._close(wait=not isinstance(error, KeyboardInterrupt))
        except OrdoError as failure:
            if error is None or isinstance(error, SystemExit | GeneratorExit):
                raise
            error.add_note(f"a send has failed too: {failure}")

    def _close(self, *, wait: bool) -> None:
        if self._transport.forked:  # all that is open is the parent's
            return
        try:
            self._close_streams()
            self._publisher.close(wait=wait)
        finally:
            self._transport.close()
            self._close_streams()  # those opened meanwhile

    def _close_streams(self) -> None:
        with self._lock:
            for stream in list(self._streams):
                stream.close()

    def _follow_sends(self) -> None:
        """Keeps a change that does not pass through the publisher behind those that were sent before it."""
        self._transport.check_open()
        self._publisher.drain()

    def _stream(
        self,
        path: str,
        query: Query,
        parse: Callable[[bytes], Any],
        timeout: float | None,
        on_connection: OnConnection | None,
    ) -> Stream:
        _check_timeout(timeout)
        stream = Stream(self._transport, path, query, parse=parse, timeout=timeout, on_connection=on_connection)
        with self._lock:
            self._transport.check_open()
            self._streams.add(stream)
        return stream


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout >= 0:
        raise InvalidError(f"it is {timeout}", place="timeout", mend="give seconds from 0 up, or math.inf")


def _trace_headers(traceparent: str | None, tracestate: str | None) -> dict[str, str]:
    given = {"traceparent": traceparent, "tracestate": tracestate}
    return {name: header_text(value, name) for name, value in given.items() if value}
