"""A message's lineage, page by page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._message import Message, message_from
from ._query import Query
from ._transport import Transport

_PAGE = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One message in an answer of `why`, `effects` or `trace`."""

    sequence_number: int
    message: Message | None
    """None if the key may not read it, or retention has taken it."""
    via: int | None
    """The earlier step that led to this one."""
    link: str | None
    """How it did: "cause", "input" or "lookup"."""
    took_nanos: int | None
    workflow: Mapping[str, Any] | None
    hidden: bool
    trimmed: bool
    cause_trimmed: bool


def steps(transport: Transport, question: str, query: Query) -> Iterator[Step]:
    cursor = None
    while True:
        page = transport.call("GET", f"/api/bus/{question}", query={**query, "limit": _PAGE, "cursor": cursor})
        for step in page["steps"]:
            yield Step(
                sequence_number=step["sequenceNumber"],
                message=message_from(step["message"]) if "message" in step else None,
                via=step.get("via"),
                link=step.get("link"),
                took_nanos=step.get("tookNanos"),
                workflow=step.get("workflow"),
                hidden=step.get("hidden", False),
                trimmed=step.get("trimmed", False),
                cause_trimmed=step.get("causeTrimmed", False),
            )
        if not (cursor := page.get("cursor")):
            return
