"""One WebSocket connection, read on the caller's thread.

Nothing reads ahead, so a slow consumer's backlog stays with the server, and silence is timed only while it waits.
"""

import contextlib
import socket
import ssl
import threading
from collections.abc import Mapping

from websockets.client import ClientProtocol
from websockets.datastructures import Headers
from websockets.exceptions import PayloadTooBig
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from . import _transport
from ._errors import TooLargeError
from ._settings import Server
from ._transport import AttemptError, foreign, refusal, unreachable

_READ_BYTES = 256 << 10
MAX_MESSAGE_BYTES = 1 << 30  # room for the largest message that a server can be set to take, as base64


class WebSocket:
    """One thread uses it, and any other may interrupt it. Its failures are those of an attempt."""

    def __init__(self, server: Server, target: str, stop: threading.Event) -> None:
        self.server = server
        self._stop = stop
        uri = parse_uri(f"ws{str(server).removeprefix('http')}{target}")
        self._protocol = ClientProtocol(uri, max_size=MAX_MESSAGE_BYTES)
        self._socket: socket.socket | None = None
        self._fragments: list[bytes] = []

    def open(self, headers: Mapping[str, str], tls: ssl.SSLContext) -> None:
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        try:
            self._connect(tls).settimeout(_transport.SILENCE_SECONDS)
        except OSError as error:
            raise unreachable(self.server, error) from None

    def _connect(self, tls: ssl.SSLContext) -> socket.socket:
        """As socket.create_connection, but with the socket within reach of `interrupt` all the while."""
        failure = OSError("the name has no address")
        for family, kind, _, _, address in socket.getaddrinfo(
            self.server.host, self.server.port, 0, socket.SOCK_STREAM
        ):
            try:
                self._socket = socket.socket(family, kind)
                self._socket.settimeout(_transport.CONNECT_SECONDS)
                self._check_stop()
                self._socket.connect(address)
            except OSError as error:
                failure = error
                self.close()
                continue
            if self.server.secure:
                self._socket = tls.wrap_socket(
                    self._socket, server_hostname=self.server.host, do_handshake_on_connect=False
                )
                self._check_stop()
                self._socket.do_handshake()
            return self._socket
        raise failure

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise OSError("the stream is closed")

    def read(self) -> list[bytes]:
        """Waits for a message, and returns all that have come."""
        assert self._socket
        messages: list[bytes] = []
        while not messages:
            if isinstance(self._protocol.parser_exc, PayloadTooBig):  # another connection would meet it again
                cause = f"an event is over {MAX_MESSAGE_BYTES} bytes"
                raise TooLargeError(cause, place=str(self.server), mend="leave its topic out of the filters")
            if self._protocol.state in (State.CLOSING, State.CLOSED) or self._protocol.handshake_exc:
                raise unreachable(self.server, self._protocol.handshake_exc or "the connection was closed")
            try:
                self._check_stop()
                for data in filter(None, self._protocol.data_to_send()):
                    self._socket.sendall(data)
                data = self._socket.recv(_READ_BYTES)
            except TimeoutError:
                raise unreachable(self.server, f"it was silent for {_transport.SILENCE_SECONDS:g} s") from None
            except OSError as error:
                raise unreachable(self.server, error) from None
            if data:
                self._protocol.receive_data(data)
            else:
                self._protocol.receive_eof()
            for event in self._protocol.events_received():
                if isinstance(event, Response) and event.status_code != 101:
                    raise refusal(self.server, event.status_code, _problem_headers(event.headers), bytes(event.body))
                if isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.CONT):
                    self._fragments.append(bytes(event.data))
                    if event.fin:
                        messages.append(b"".join(self._fragments))
                        self._fragments.clear()
            if data and self._protocol.handshake_exc:
                raise AttemptError(foreign(self.server, None, data))
        return messages

    def interrupt(self) -> None:
        if connection := self._socket:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # SSLSocket's own is not safe beside a read

    def close(self) -> None:
        if self._socket:
            self._socket.close()


def _problem_headers(headers: Headers) -> dict[str, str]:
    return {name: value for name in ("Ordo-Problem", "Retry-After") for value in headers.get_all(name)}
