"""Arguments, as a URL's query."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from urllib.parse import urlencode

from ._errors import InvalidError, TooLargeError

Filters = str | Iterable[str]
"""One filter or several, such as "Quote" or "Quote/*/fx"."""
Moment = int | str | datetime
"""A sequence number, or a time: a datetime with a zone, or text such as "-15m" or "now"."""
Query = Mapping[str, object]

_MAX_QUERY_BYTES = 60_000  # the server takes 64 KiB of URL and headers


def filter_list(filters: Filters) -> list[str]:
    listed = [filters] if isinstance(filters, str) else list(filters)
    if not listed:  # to the server, none would mean all
        raise InvalidError("the list is empty", place="filters", mend='give at least one; "*" selects everything')
    return listed


def with_query(path: str, query: Query | None) -> str:
    """Leaves out each None, and repeats the name for each item of a list."""
    pairs = [
        (name, _text(name, item))
        for name, value in (query or {}).items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None
    ]
    text = urlencode(pairs, errors="surrogatepass")
    if len(text) > _MAX_QUERY_BYTES:
        cause = f"the query is {len(text)} bytes long, and at most {_MAX_QUERY_BYTES} fit"
        raise TooLargeError(cause, place=path, mend="use fewer, wider filters")
    return f"{path}{'&' if '?' in path else '?'}{text}" if text else path


def _text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, datetime):
        return str(value)
    if value.tzinfo is None:
        raise InvalidError(f"{value} has no time zone", place=name, mend="add tzinfo=UTC, or call astimezone()")
    return value.isoformat()
