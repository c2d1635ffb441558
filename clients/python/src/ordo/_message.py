"""A message as it is read from the bus."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

CacheMode = Literal["CACHE", "CACHE_FOREVER", "DO_NOT_CACHE"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True, kw_only=True)
class Header:
    """What the bus knows of every message. Times are nanoseconds since the Unix epoch."""

    sequence_number: int
    sequencer_nano_time: int
    relay_nano_time: int
    message_type: Literal["CACHED", "LIVE"]
    application_id: int
    application_name: str
    application_sequence_number: int
    publication_nano_time: int
    voided: bool
    editable: bool
    cache_mode: CacheMode
    payload_schema_id: int
    payload_template_id: int
    topic_source: str
    topic_group: str
    topic_id: str
    cause_sequence_number: int | None


@dataclass(frozen=True, slots=True)
class Message:
    """A stored message. Its payload is a JSON value, or bytes, or None on a bare void."""

    topic: str
    sequence_number: int
    payload: Any
    fields: Mapping[str, Any] = field(repr=False, compare=False)
    """The whole message in its JSON form, with the envelope and the route."""

    def __hash__(self) -> int:
        return hash((self.topic, self.sequence_number))

    @property
    def header(self) -> Header:
        header = self.fields["header"]
        return Header(
            sequence_number=self.sequence_number,
            sequencer_nano_time=header["sequencerNanoTime"],
            relay_nano_time=header["relayNanoTime"],
            message_type=header["messageType"],
            application_id=header["applicationId"],
            application_name=header.get("applicationName", ""),
            application_sequence_number=header["applicationSequenceNumber"],
            publication_nano_time=header["publicationNanoTime"],
            voided=header["voided"],
            editable=header["editable"],
            cache_mode=header["cacheMode"],
            payload_schema_id=header["payloadSchemaId"],
            payload_template_id=header["payloadTemplateId"],
            topic_source=header["topicSource"],
            topic_group=header["topicGroup"],
            topic_id=header["topicId"],
            cause_sequence_number=header.get("causeSequenceNumber"),
        )

    @property
    def time(self) -> datetime:
        """When the sequencer took it, in UTC and cut to the microsecond."""
        return _EPOCH + timedelta(microseconds=self.fields["header"]["sequencerNanoTime"] // 1000)

    @property
    def inputs(self) -> tuple[int, ...]:
        """The earlier messages that it was made from, beside its cause."""
        return tuple(self.fields.get("inputs", ()))

    @property
    def trace_id(self) -> str | None:
        return self.fields.get("traceId")

    @property
    def metadata(self) -> Mapping[str, Any]:
        labels: Mapping[str, Any] = self.fields.get("metadata", {})
        return labels


def message_from(fields: Mapping[str, Any]) -> Message:
    payload = b64decode(fields["payloadBase64"]) if "payloadBase64" in fields else fields.get("payload")
    return Message(fields["topic"], fields["header"]["sequenceNumber"], payload, fields)
