"""A stream of the server's events that outlasts its connections."""

import threading
from collections.abc import Callable
from typing import Any

from ._errors import ClosedError, OrdoError, UnavailableError, error_from
from ._query import Query, with_query
from ._settings import Server
from ._transport import AttemptError, Transport, foreign, log
from ._websocket import WebSocket

OnConnection = Callable[[OrdoError | None], object]

_RECONNECT_SECONDS = 0.05  # so that a server which accepts and then hangs up is not hammered


class Stream:
    """Events are `{event, id, data}`. After the first id, every connection starts from the last one read."""

    def __init__(
        self,
        transport: Transport,
        path: str,
        query: Query,
        *,
        parse: Callable[[bytes], Any],
        timeout: float | None = None,
        on_connection: OnConnection | None = None,
    ) -> None:
        self._transport = transport
        self._path = path
        self._query = {**query, "batch": True}
        self._parse = parse
        self._timeout = timeout
        self._on_connection = on_connection or (lambda _: None)
        self._socket: WebSocket | None = None
        self._problem: AttemptError | OrdoError | None = None  # what follows the events that were last returned
        self._reading = threading.Lock()
        self.closed = threading.Event()

    def read(self) -> list[dict[str, Any]]:
        """Waits for events. It returns none once the stream is closed, and any exception closes it."""
        try:
            with self._reading:
                return [] if self.closed.is_set() else self._read()
        except BaseException as error:
            asked = self.closed.is_set()
            self.closed.set()
            if asked and isinstance(error, OrdoError):
                return []
            raise
        finally:
            if self.closed.is_set():
                self.close()

    def close(self) -> None:
        self.closed.set()
        if socket := self._socket:
            socket.interrupt()
            if self._reading.acquire(blocking=False):  # or else the reader, which has just been woken, does this
                socket.close()
                self._reading.release()

    def __del__(self) -> None:  # for a loop over subscribe() that ends in a break
        self.close()

    def _read(self) -> list[dict[str, Any]]:
        if self._socket:
            try:
                return self._receive(self._socket)
            except AttemptError as lost:
                self._socket.close()
                if self.closed.wait(_RECONNECT_SECONDS):
                    return []
                self._transport.leave(self._socket.server)
                log.info("reconnecting a stream: %s: %s", lost.error.place, lost.error.cause)
                self._on_connection(lost.error)
        events = self._transport.persist(self._connect, timeout=self._timeout, stop=self.closed)
        self._on_connection(None)
        return events

    def _connect(self, server: Server) -> list[dict[str, Any]]:
        """A connection counts once its first event has come, which pins a start such as "now" to a position."""
        if self.closed.is_set():
            raise ClosedError("the stream is closed")
        socket = self._socket = WebSocket(server, with_query(self._path, self._query), self.closed)
        self._problem = None
        try:
            socket.open(self._transport.headers, self._transport.tls)
            return self._receive(socket)
        except BaseException:
            socket.close()
            raise

    def _receive(self, socket: WebSocket) -> list[dict[str, Any]]:
        if self._problem:
            raise self._problem
        lines = b",".join(socket.read()).replace(b"\n", b",")
        try:
            events: list[dict[str, Any]] = self._parse(b"[%b]" % lines)
        except ValueError:
            raise foreign(socket.server, None, lines) from None
        if events[-1]["event"] == "problem":
            error = error_from(events.pop()["data"])
            self._problem = error
            if error.code in ("unavailable", "storage"):
                outage = UnavailableError(error.cause, place=str(socket.server), mend="try again later", status=503)
                self._problem = AttemptError(outage)
            if not events:
                raise self._problem
        if position := next((event["id"] for event in reversed(events) if "id" in event), None):
            self._query |= {"after": position, "from": None}
        return events
