"""A subscription: typed events, and the position of the last one handed over."""

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from ._errors import InvalidError
from ._message import Message, message_from
from ._stream import Stream


@dataclass(frozen=True, slots=True)
class Change:
    """A topic has a new message, was voided, or no longer passes `where`."""

    kind: Literal["message", "void", "leave"]
    message: Message


@dataclass(frozen=True, slots=True)
class SnapshotEnd:
    """The events so far add up to the cache as it was at this sequence number."""

    sequence_number: int
    kind: Literal["snapshot"] = "snapshot"


@dataclass(frozen=True, slots=True)
class Evict:
    """Every value with the mode CACHE, numbered `through` or lower, has left the cache."""

    through: int
    kind: Literal["evict"] = "evict"


Event = Change | SnapshotEnd | Evict
"""What a subscription yields. More kinds may come."""

# A snapshot that was cut is whole only once the live messages have reached a later number, so its end is held back
# until then. A position from that stretch has the number after this mark, and a subscription from it owes the end.
_OWED = "~"


def split_position(position: str | None) -> tuple[str | None, int | None]:
    """Returns the server's own position, and the number at which a SnapshotEnd is owed."""
    if position is None:
        return None, None
    own, mark, owed = str(position).partition(_OWED)
    if not own or (mark and not owed.isdecimal()):
        raise InvalidError(f"{position!r} is not a position", place="after", mend="give one back whole, or None")
    return own, int(owed) if mark else None


class Subscription:
    """An iterator of events, in the bus's order, with no gap and no repeat. It ends when it is closed."""

    def __init__(self, stream: Stream, after: str | None) -> None:
        self._stream = stream
        self._position = after
        self._received, self._owed = split_position(after)
        self._ready: deque[tuple[Event | None, str | None]] = deque()  # None only moves the position
        self._lock = threading.Lock()
        self._receive()
        self._skip_heartbeats()

    @property
    def position(self) -> str | None:
        """Where to go on from, after the last event handed over: save it, and give it back as `after`."""
        return self._position

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        with self._lock:
            while self._wait():
                event, self._position = self._ready.popleft()
                if event:
                    return event
        raise StopIteration

    def batches(self) -> Iterator[list[Event]]:
        """Yields all the events that have been read, and waits only while there are none."""
        while True:
            with self._lock:
                if not self._wait():
                    return
                events = [event for event, _ in self._ready if event]
                self._position = self._ready[-1][1]
                self._ready.clear()
            if events:
                yield events

    def close(self) -> None:
        """Ends the loop at once. Any thread, or a signal handler, may call it."""
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self) -> bool:
        while not self._ready and not self._stream.closed.is_set():
            self._receive()
        return not self._stream.closed.is_set()

    def _skip_heartbeats(self) -> None:
        while self._ready and self._ready[0][0] is None:
            self._position = self._ready.popleft()[1]

    def _receive(self) -> None:
        try:
            for event in self._stream.read():
                self._accept(event["event"], event["data"], event.get("id"))
        except BaseException:  # after Ctrl-C part-way, going on would leave a gap
            self.close()
            raise

    def _accept(self, name: str, data: Any, position: str | None) -> None:
        event: Event | None = None
        reached = 0
        if name == "message" or name == "leave":
            message = message_from(data)
            reached = message.sequence_number
            event = Change("leave" if name == "leave" else "void" if data["header"]["voided"] else "message", message)
        elif name == "snapshot":
            reached, self._owed = data["sequenceNumber"], data["completeAt"]
        elif name == "heartbeat":
            reached = data["sequenceNumber"]
        elif name == "evict":
            event = Evict(data["through"])
            reached = int(position.split(".")[2]) if position else 0  # only its id has its own number
        if event and self._owed is not None and reached > self._owed:
            self._end_snapshot(self._owed)
        self._received = position or self._received
        if self._owed is None:
            self._ready.append((event, self._received))
            return
        self._ready.append((event, f"{self._received}{_OWED}{self._owed}"))
        if reached >= self._owed:
            self._end_snapshot(self._owed)

    def _end_snapshot(self, sequence_number: int) -> None:
        self._ready.append((SnapshotEnd(sequence_number), self._received))
        self._owed = None
