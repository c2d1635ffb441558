"""A message as it is given to the bus."""

import hashlib
import struct
import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, SupportsIndex, TypedDict

from . import _json
from ._errors import InvalidError
from ._message import CacheMode, Message


@dataclass(frozen=True, slots=True)
class Draft:
    """A message to publish. Its keyword fields are also the options of `publish`, `send` and `void`."""

    topic: str
    payload: object = None
    _: KW_ONLY
    if_sequence: int | None = None
    """Store it only if the topic's cached value has this sequence number; 0 means that it has none."""
    cache_mode: CacheMode = "CACHE"
    editable: bool = False
    voided: bool = False
    cause: Message | int | None = None
    """What led to it. A Message gives its trace too."""
    inputs: Sequence[Message | int] = ()
    trace_id: str | None = None
    traceparent: str | None = None
    tracestate: str | None = None
    metadata: Mapping[str, object] | None = None
    application_sequence_number: int | None = None
    """The publisher's own count. By default one more than the last."""
    envelope: Mapping[str, object] | None = None
    """Other fields of the envelope, under their JSON names, such as `correlationId`."""


class PublishOptions(TypedDict, total=False):
    """The options of `publish`, `send` and `void`, for type checkers. `Draft` describes them."""

    if_sequence: int | None
    cache_mode: CacheMode
    editable: bool
    cause: Message | int | None
    inputs: Sequence[Message | int]
    trace_id: str | None
    traceparent: str | None
    tracestate: str | None
    metadata: Mapping[str, object] | None
    application_sequence_number: int | None
    envelope: Mapping[str, object] | None


def number_of(message: Message | int) -> int:
    return message.sequence_number if isinstance(message, Message) else message


_OPENING = b'{"header":{'
NUMBERS = 2**64
"""How many values an applicationSequenceNumber has."""


def own_number(draft: Draft) -> int:
    """Returns the applicationSequenceNumber that the caller gave, or 0."""
    if (given := draft.application_sequence_number) is None:
        return 0
    if not isinstance(given, SupportsIndex) or not 0 <= given < NUMBERS:
        raise InvalidError(f"it is {given!r}", place="application_sequence_number", mend="give an integer from 1 up")
    return int(given)


def numbered(text: bytes, number: int) -> bytes:
    """Puts an applicationSequenceNumber into what `encode` returned."""
    return b'%b"applicationSequenceNumber":%d,%b' % (_OPENING, number, text.removeprefix(_OPENING))


def encode(draft: Draft, *, server_edits: bool) -> bytes:
    """Returns the JSON that /api/bus/publish takes, with the header first, and not yet numbered."""
    header: dict[str, object] = {"publicationNanoTime": time.time_ns()}
    fields: dict[str, object] = {"header": None, **(draft.envelope or {})}
    fields["header"], fields["topic"] = header, draft.topic
    if isinstance(draft.payload, bytes | bytearray | memoryview):
        fields["payloadBase64"] = b64encode(bytes(draft.payload)).decode()
    elif draft.payload is not None or not draft.voided:
        fields["payload"] = draft.payload
    if draft.if_sequence is not None:
        fields["ifSequence"] = draft.if_sequence
    if draft.cache_mode != "CACHE":
        header["cacheMode"] = draft.cache_mode
    if draft.editable:
        header["editable"] = True
        fields["serverEdits"] = server_edits
    if draft.voided:
        header["voided"] = True
    if draft.metadata is not None:
        fields["metadata"] = draft.metadata
    cause = None
    if draft.cause is not None:
        cause = header["causeSequenceNumber"] = number_of(draft.cause)
    if len(draft.inputs):
        fields["inputs"] = sorted(n for n in set(map(number_of, draft.inputs)) if n != cause)
    if draft.trace_id or draft.traceparent:
        fields |= {"traceId": draft.trace_id, "traceparent": draft.traceparent, "tracestate": draft.tracestate}
    elif isinstance(draft.cause, Message):
        fields |= _trace_of(draft.cause)
    return _json.dumps(fields, draft.topic)


def _trace_of(cause: Message) -> dict[str, Any]:
    if cause.trace_id:
        return {name: cause.fields[name] for name in ("traceId", "traceparent", "tracestate") if name in cause.fields}
    # Every client derives this same id, so all that follows from one message is in one trace.
    name = struct.pack(">Qq", cause.sequence_number, cause.fields["header"]["sequencerNanoTime"])
    return {"traceId": hashlib.sha256(name).hexdigest()[:32]}
