"""Stores a client's messages in the order given, each once.

Requests are numbered under one random name, and only one is in flight. The server remembers the latest that it stored,
so it answers a repeat as it did the first time, and refuses a straggler from before. Whatever queues up meanwhile goes
in the next request. An entry leaves the queue only when its outcome is settled.
"""

import atexit
import copy
import math
import re
import secrets
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ._draft import NUMBERS, Draft, encode, numbered, own_number
from ._errors import (
    ClosedError,
    ConflictError,
    ForbiddenError,
    OrdoError,
    OutcomeUnknownError,
    UnavailableError,
    client_closed,
    faults_content,
)
from ._transport import Transport, Write, log

MAX_QUEUED_MESSAGES = 65_536
MAX_QUEUED_BYTES = 16 << 20
_REQUEST_BYTES = 512 << 10  # half of what a server takes by default
_REMEMBERED_SECONDS = 50 * 60  # the server's hour, less a margin
_IDLE_SECONDS = 5
_NUMBER_BYTES = 50  # the most that numbering adds to a message
_HARMLESS = Write(math.inf, lambda _: True)  # a question that gives up on silence as soon as a publish does


@dataclass(slots=True)
class _Failures:
    """The failed sends that no flush has reported."""

    first: OrdoError | None = None
    count: int = 0


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.failures = _Failures()


@dataclass(slots=True)
class _Entry:
    """One message, or one atomic batch."""

    texts: list[bytes]
    size: int
    own_numbers: list[int] | None  # None once they are in the texts
    topics: list[str]
    conditions: list[int]
    sender: _Failures | None  # None if the caller waits for the outcome itself
    outcome: int | OrdoError | None = None


class Pending:
    """A message that `Client.send` has queued."""

    __slots__ = ("_changed", "_entry")

    def __init__(self, entry: _Entry, changed: threading.Condition) -> None:
        self._entry = entry
        self._changed = changed

    def result(self) -> int:
        """Waits until the message is stored and returns its sequence number, or raises why it was not."""
        with self._changed:
            while (outcome := self._entry.outcome) is None:
                self._changed.wait()
        if isinstance(outcome, OrdoError):
            raise outcome
        return outcome


class Publisher:
    def __init__(self, transport: Transport, *, server_edits: bool) -> None:
        self._transport = transport
        self._server_edits = server_edits
        self._name = secrets.token_hex(16)
        self._number = 0
        self._last_numbered: int | None = None  # the latest applicationSequenceNumber; it is the worker's
        self._changed = threading.Condition()  # guards all that follows
        self._queue: deque[_Entry] = deque()
        self._queued_messages = 0
        self._queued_bytes = 0
        self._worker: threading.Thread | None = None
        self._closed = False
        self._abandoned = False  # closed with no wait for what was queued
        # A failure is noted twice, so that one thread's flush cannot hide it from the thread that sent the message.
        self._failures = _Failures()
        self._thread = _PerThread()
        self._last_logged = -math.inf
        _publishers.add(self)

    def add(self, drafts: Sequence[Draft], *, awaited: bool) -> Pending:
        """Queues messages that are to be stored side by side, and blocks while the queue is full."""
        self._transport.check_open()
        texts = [encode(draft, server_edits=self._server_edits) for draft in drafts]
        entry = _Entry(
            texts,
            sum(map(len, texts)) + _NUMBER_BYTES * len(texts),
            [own_number(draft) for draft in drafts],
            [draft.topic for draft in drafts],
            [draft.if_sequence for draft in drafts if draft.if_sequence is not None],
            None if awaited else self._thread.failures,
        )
        with self._changed:
            while not self._closed and (
                self._queued_messages >= MAX_QUEUED_MESSAGES or self._queued_bytes >= MAX_QUEUED_BYTES
            ):
                self._changed.wait()
            if self._closed:
                raise client_closed()
            if not self._worker:
                worker = threading.Thread(target=self._work, name="ordo-publisher", daemon=True)
                worker.start()
                self._worker = worker
            if not self._queue:
                self._changed.notify_all()
            self._queue.append(entry)
            self._queued_messages += len(drafts)
            self._queued_bytes += entry.size
        return Pending(entry, self._changed)

    def drain(self) -> None:
        """Waits for the outcome of all that is queued now."""
        with self._changed:
            if self._queue:
                last = self._queue[-1]
                self._changed.wait_for(lambda: last.outcome is not None)

    def flush(self) -> None:
        self.drain()
        with self._changed:
            own = self._thread.failures
            first, count = self._failures.first or own.first, max(self._failures.count, own.count)
            self._failures, own.first, own.count = _Failures(), None, 0
        if first:
            if count > 1:
                first.add_note(f"{count} sends have failed since the last flush, and this is the first")
            raise first

    def close(self, *, wait: bool) -> None:
        with self._changed:
            if self._abandoned:
                return
            self._closed, self._abandoned = True, not wait
            self._changed.notify_all()
            if not wait and self._queue:
                log.warning("interrupted with %d messages that may not be stored", self._queued_messages)
        if wait:
            try:
                self.flush()
            except KeyboardInterrupt:
                self.close(wait=False)
                raise

    def _work(self) -> None:
        most = MAX_QUEUED_MESSAGES
        while entries := self._take(most):
            try:
                first = self._store(entries)
            except OrdoError as error:
                if len(entries) > 1 and _may_be_about_one(error):
                    most = len(entries) // 2  # nothing was stored; close in on the entry at fault
                else:
                    self._fail(entries, error)
            except Exception as error:  # whatever went wrong, nobody may be left waiting
                self._fail(entries, OutcomeUnknownError(f"the client failed: {error!r}", mend="report this"))
            else:
                most = min(2 * most, MAX_QUEUED_MESSAGES)
                with self._changed:
                    for entry in entries:
                        self._settle(first)
                        first += len(entry.topics)
                    self._changed.notify_all()

    def _take(self, most: int) -> list[_Entry]:
        """Returns the entries of the next request, or none if the thread is to end."""
        with self._changed:
            if self._worker is not threading.current_thread():  # Ctrl-C came as it started; two would double messages
                return []
            self._changed.wait_for(lambda: self._queue or self._closed, _IDLE_SECONDS)
            entries: list[_Entry] = []
            size = 0
            for entry in islice(self._queue, most):
                size += entry.size
                # A condition is tested against the bus as it was before the request, so it must not have company.
                if entries and (size > _REQUEST_BYTES or entry.conditions or entries[0].conditions):
                    break
                entries.append(entry)
            if not entries:
                self._worker = None
            return entries

    def _store(self, entries: Sequence[_Entry]) -> int:
        def is_final(error: OrdoError) -> bool:
            # The server found no memory of the lost attempt. Should that still be on its way, it is sure to be refused
            # only for what cannot change: its own content, its key's filters, or a version that has passed. The version
            # 0 comes back with a void. Other refusals, such as a revoked key's, are made before the memory is read.
            if isinstance(error, ConflictError):
                return bool(entries[0].conditions) and all(entries[0].conditions)
            return faults_content(error) or (isinstance(error, ForbiddenError) and _index(error) is not None)

        for entry in entries:
            self._give_numbers(entry)
        self._number += 1
        answer = self._transport.call(
            "POST",
            "/api/bus/publish",
            body=b"[%b]" % b",".join([text for entry in entries for text in entry.texts]),
            headers={"Idempotency-Key": self._name, "Ordo-Request-Number": str(self._number)},
            write=Write(_REMEMBERED_SECONDS, is_final),
        )
        return int(answer["first"])

    def _give_numbers(self, entry: _Entry) -> None:
        for i, number in enumerate(entry.own_numbers or ()):
            if not number and self._last_numbered is None:
                self._last_numbered = self.last_stored()
            self._last_numbered = number or ((self._last_numbered or 0) + 1) % NUMBERS
            entry.texts[i] = numbered(entry.texts[i], self._last_numbered)
        entry.own_numbers = None

    def last_stored(self) -> int:
        answer = self._transport.call("GET", "/api/bus/application", write=_HARMLESS)
        return int(answer["lastApplicationSequenceNumber"])

    def _settle(self, outcome: int | OrdoError) -> None:
        entry = self._queue.popleft()
        self._queued_messages -= len(entry.topics)
        self._queued_bytes -= entry.size
        entry.outcome, entry.texts = outcome, []
        if entry.sender and isinstance(outcome, OrdoError):
            for failures in (self._failures, entry.sender):
                failures.first = failures.first or outcome
                failures.count += 1

    def _fail(self, entries: Sequence[_Entry], error: OrdoError) -> None:
        outage = error.__cause__ if isinstance(error, OutcomeUnknownError) else error
        with self._changed:
            failed = [(entry, _for_entry(error, entry)) for entry in entries]
            if isinstance(outage, UnavailableError | ClosedError):  # the others have waited as long, and were not sent
                failed += [(entry, _for_entry(outage, entry)) for entry in islice(self._queue, len(entries), None)]
        # A program that never flushes must hear of it too. This comes first, since it may exit once the queue is empty.
        unheard = next((own for entry, own in failed if entry.sender), None)
        if unheard and time.monotonic() - self._last_logged >= 1:
            self._last_logged = time.monotonic()
            log.warning("a send has failed: %s", unheard)
        with self._changed:
            for _, own in failed:
                self._settle(own)
            self._changed.notify_all()


def _may_be_about_one(error: OrdoError) -> bool:
    """Whether a request was refused for what may be one entry's fault."""
    if error.status is None or error.status == 401 or error.code in ("unavailable", "disk-full", "not-leader"):
        return False
    return error.place is not None or error.code not in ("forbidden", "limit-reached")


def _index(error: OrdoError) -> int | None:
    """Returns which message of a request the server has named."""
    found = re.fullmatch(r"body(?:\[(\d+)\])?", error.place or "")
    return int(found[1] or 0) if found else None


def _for_entry(error: OrdoError, entry: _Entry) -> OrdoError:
    """Returns a copy whose place is a topic, since the caller never saw the request."""
    own, index = copy.copy(error), _index(error)
    own.__cause__ = error.__cause__
    if len(entry.topics) == 1 and (index is not None or own.place is None):
        own.place = entry.topics[0]
    elif index is not None and index < len(entry.topics) and own.place != "body":
        own.place = f"drafts[{index}], {entry.topics[index]}"
    return own


_publishers: weakref.WeakSet[Publisher] = weakref.WeakSet()


@atexit.register
def _finish_sending() -> None:
    """Sees out what a program has sent and never flushed."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for publisher in list(_publishers):
        if not publisher._transport.forked:
            try:
                publisher.close(wait=not interrupted)
            except OrdoError as error:
                log.error("the program ends with a failed send that no flush has reported: %s", error)
