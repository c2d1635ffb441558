"""Requests that ride out an outage, and say truly whether they may have taken effect."""

import logging
import math
import os
import random
import ssl
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar
from urllib.parse import unquote

import httpx

from . import _json
from ._errors import (
    InvalidError,
    OrdoError,
    OutcomeUnknownError,
    PositionLostError,
    UnavailableError,
    client_closed,
    error_from,
)
from ._query import Query, with_query
from ._settings import Server

T = TypeVar("T")

CONNECT_SECONDS = 5.0
SILENCE_SECONDS = 10.0

log = logging.getLogger("ordo")


@dataclass(frozen=True, slots=True)
class Write:
    """Says how a request that changes something may be repeated."""

    remembered_seconds: float = 0
    """For how long the server is sure to know a repeat for what it is."""
    is_final: Callable[[OrdoError], bool] = lambda _: False
    """Whether a refusal also rules out an earlier attempt whose answer was lost."""


class AttemptError(Exception):
    """One attempt has failed, and another may do better."""

    def __init__(self, error: OrdoError, *, in_doubt: bool = False, retry_after: float = 0) -> None:
        self.error = error
        self.in_doubt = in_doubt
        self.retry_after = retry_after


def unreachable(server: Server, error: object, *, in_doubt: bool = False) -> AttemptError:
    cause = str(error) or type(error).__name__
    mend = "check that `ordo serve` is running there, or give its address in servers= or ORDO_SERVER"
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        mend = "give its authority's PEM file in tls= or ORDO_TLS_CA, and use a name that its certificate holds"
    elif "[SSL" in cause:
        mend = "check that the server speaks TLS"
    return AttemptError(UnavailableError(cause, place=str(server), mend=mend), in_doubt=in_doubt)


def foreign(server: Server, status: int | None, body: bytes) -> OrdoError:
    start = body[:100].decode(errors="replace").strip()
    return OrdoError(
        f"the answer is not Ordo's: {start!r}" if start else f"the answer is empty, with the status {status or 200}",
        place=str(server),
        mend="check the address, and whether the server speaks TLS",
        code="protocol",
        status=status,
    )


def refusal(server: Server, status: int, headers: Mapping[str, str], body: bytes) -> AttemptError | OrdoError:
    """Reads an answer that is no success."""
    try:
        if "Ordo-Problem" in headers:
            problems = [_json.loads(unquote(headers["Ordo-Problem"]).encode(), decimals=False)]
        else:
            problems = _json.loads(body, decimals=False)["problems"]
        error, *others = (error_from(problem, status) for problem in problems)
    except (ValueError, LookupError, TypeError):
        if status >= 500:  # a load balancer's, which may have passed the request on
            return unreachable(server, f"something in front of the server answered {status}", in_doubt=True)
        return foreign(server, status, body)
    for other in others:
        error.add_note(str(other))
    if status == 401:
        error.mend = "give a valid key in key= or ORDO_KEY"
    if status == 429 and headers.get("Retry-After", "").isdecimal() and not isinstance(error, UnavailableError):
        return AttemptError(error, retry_after=float(headers["Retry-After"]))
    if status == 503 or isinstance(error, UnavailableError):
        outage = UnavailableError(error.cause, place=str(server), mend="try again later", status=status)
        return AttemptError(outage, in_doubt=problems[0]["code"] != UnavailableError.code)
    return error


class Transport:
    """The servers of one bus. It stays with the one that last served it."""

    def __init__(
        self, servers: Sequence[Server], tls: ssl.SSLContext, headers: Mapping[str, str], timeout: float, decimals: bool
    ) -> None:
        self.servers = servers
        self.tls = tls
        self.headers = headers
        self.timeout = timeout
        self.decimals = decimals
        self.closed = threading.Event()
        self._current = 0
        self._ever_answered = False
        self._process = os.getpid()
        # trust_env would send the key to whatever HTTP_PROXY names, even for loopback.
        self._http = httpx.Client(
            headers=headers, verify=tls, trust_env=False, limits=httpx.Limits(max_keepalive_connections=16)
        )

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    def check_open(self) -> None:
        if self.closed.is_set():
            raise client_closed()
        if self.forked:  # two processes would share sockets, and count requests under one name
            raise InvalidError("the client was made before this process was forked", mend="make one in each process")

    def close(self) -> None:
        self.closed.set()
        self._http.close()

    def leave(self, server: Server) -> None:
        """Makes the next attempt go to the server after this one."""
        if self.servers[self._current] is server:
            self._current = (self._current + 1) % len(self.servers)

    def persist(
        self,
        attempt: Callable[[Server], T],
        *,
        write: Write | None = None,
        timeout: float | None = None,
        stop: threading.Event | None = None,
    ) -> T:
        """Makes attempts, at each server in turn, until one is answered or the outage has lasted for `timeout`."""
        timeout = self.timeout if timeout is None else timeout
        first = self._current
        deadline = math.inf
        doubted = False
        forgotten_at = math.inf  # by the wall clock, which runs on while this machine sleeps
        failures: dict[Server, OrdoError] = {}
        try:
            for tried in count(1):
                self.check_open()
                index = (first + tried - 1) % len(self.servers)
                server, began, pause = self.servers[index], time.time(), 0.0
                if began >= forgotten_at:
                    break
                try:
                    result = attempt(server)
                except AttemptError as failure:
                    failures[server], pause = failure.error, failure.retry_after
                    self._ever_answered |= failure.error.status is not None
                    if write and failure.in_doubt:
                        doubted, forgotten_at = True, min(forgotten_at, began + write.remembered_seconds)
                        if not write.remembered_seconds:
                            self.leave(server)
                            break
                except PositionLostError as lost:  # another server may be less far behind
                    self._ever_answered, failures[server], timeout = True, lost, 0
                except OrdoError as refused:
                    self._ever_answered |= refused.code not in ("protocol", "closed")
                    doubted |= refused.status == 500
                    raise
                else:
                    self._current, self._ever_answered = index, True
                    return result
                self.leave(server)
                now = time.monotonic()
                deadline = min(deadline, now + timeout)
                if tried % len(self.servers):
                    continue
                if now + pause >= deadline or not (self._ever_answered or doubted):
                    break
                pause = pause or min(0.025 * 2 ** min(tried // len(self.servers), 4), deadline - now)
                if (stop or self.closed).wait(pause * random.uniform(1, 1.25)):
                    raise client_closed()
            raise _summary(list(failures.values()))
        except OrdoError as error:
            if write and doubted and not write.is_final(error):
                raise OutcomeUnknownError(
                    f"the request was sent and may have taken effect, but no answer says so ({error.cause})",
                    place=error.place,
                    mend="read the bus to see whether it did, before you send it again",
                ) from error
            raise

    def call(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        write: Write | None = None,
        timeout: float | None = None,
        takes_seconds: float = 0,
        read: Callable[[httpx.Response], object] | None = None,
    ) -> Any:
        """Returns the answer's JSON, or what `read` makes of it. The server may rightly need `takes_seconds`."""
        target = with_query(path, query)
        silence = SILENCE_SECONDS + takes_seconds
        if not (write and write.remembered_seconds):
            # A question about the past can take long, and a write that cannot be repeated has one chance.
            silence = max(silence, self.timeout if timeout is None else timeout)
        limits = httpx.Timeout(None if math.isinf(silence) else silence, connect=CONNECT_SECONDS)

        def attempt(server: Server) -> Any:
            try:
                request = self._http.build_request(
                    method, f"{server}{target}", content=body, headers=headers, timeout=limits
                )
                with closing(self._http.send(request, stream=True)) as answer:
                    if answer.headers.get("Content-Type", "").startswith("text/event-stream"):
                        raise InvalidError("the route answers with a stream", place=path, mend="use subscribe()")
                    content = answer.read()
            except (httpx.InvalidURL, httpx.LocalProtocolError) as error:
                raise InvalidError(f"the request cannot be sent: {error}", place=path, mend="correct it") from None
            except httpx.RequestError as error:
                sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                raise unreachable(server, error, in_doubt=sent) from None
            except RuntimeError:  # httpx's word for a client that another thread has closed
                self.check_open()
                raise
            if not answer.is_success:
                raise refusal(server, answer.status_code, answer.headers, content)
            try:
                return (read or self.read_json)(answer)
            except ValueError:
                raise AttemptError(foreign(server, None, content), in_doubt=True) from None

        return self.persist(attempt, write=write, timeout=timeout)

    def read_json(self, answer: httpx.Response) -> Any:
        return _json.loads(answer.content, decimals=self.decimals)

    def read_any(self, answer: httpx.Response) -> Any:
        kind = answer.headers.get("Content-Type", "")
        if not answer.content:
            return None
        if kind.startswith("application/json"):
            return self.read_json(answer)
        return answer.text if kind.startswith("text/") else answer.content


def _summary(failures: Sequence[OrdoError]) -> OrdoError:
    """Names every server that was tried. What one said counts for more than another's silence."""
    for failure in failures:
        if not isinstance(failure, UnavailableError):
            return failure
    if len(failures) == 1:
        return failures[0]
    best = max(failures, key=lambda failure: failure.status is not None)
    causes = ", ".join(f"{failure.place} ({failure.cause})" for failure in failures)
    return UnavailableError(f"no server is available: {causes}", mend=best.mend, status=best.status)
