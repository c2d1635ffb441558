"""The journal and a topic's history, page by page."""

import math
from collections.abc import Iterator
from typing import Any

import httpx

from ._message import Message, message_from
from ._query import Moment
from ._transport import Transport

_PATH = "/api/bus/log"
_PAGE = 1000
_HISTORY_PAGE = 100  # most callers want only the last few


def read_log(transport: Transport, filters: list[str], from_: Moment | None, to: Moment | None) -> Iterator[Message]:
    def page_and_cursor(answer: httpx.Response) -> tuple[Any, str | None]:
        return transport.read_json(answer), answer.headers.get("X-Next-Cursor")

    query: dict[str, object] = {"filter": filters, "from": from_, "to": to, "limit": _PAGE}
    end = math.inf
    while True:
        page, cursor = transport.call("GET", _PATH, query=query, read=page_and_cursor)
        query["cursor"] = cursor
        if cursor and end == math.inf:
            # Each page would have a later present, and a loop that publishes what it reads would never end.
            present = transport.call("GET", _PATH, query={"filter": filters, "from": "now", "limit": 1})
            end = present["sequenceNumber"]
        for message in map(message_from, page["messages"]):
            if message.sequence_number > end:
                return
            yield message
        if not cursor:
            return


def read_history(transport: Transport, topic: str, before: int | None) -> Iterator[Message]:
    while True:
        page = transport.call(
            "GET", "/api/bus/history", query={"topic": topic, "before": before, "limit": _HISTORY_PAGE}
        )
        yield from map(message_from, page["messages"])
        if not (before := page.get("nextBefore")):
            return
