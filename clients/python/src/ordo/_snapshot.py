"""The cache at one point in the order, as messages or as a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._message import Message

if TYPE_CHECKING:
    import pandas

_COLUMNS = ("topic", "topic_type", "topic_source", "topic_group", "topic_id", "sequence_number", "sequencer_time")
_TAKEN = frozenset((*_COLUMNS, "payload"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """Cached values in sequence order. Subscribe `after=position` for all that follows."""

    messages: Sequence[Message] = field(repr=False)
    sequence_number: int
    position: str

    def __iter__(self) -> Iterator[Message]:
        return iter(self.messages)

    def __len__(self) -> int:
        return len(self.messages)

    def rows(self) -> list[dict[str, Any]]:
        r"""Returns a flat dict for each message: its topic and the parts, its number and time, and its payload.

        A nested field is named `a.b`, and a dot or backslash in a key is escaped with a backslash. A field whose name
        is taken gets `payload.` in front, and a payload that is no object is in `payload`. So no two share a name.
        """
        return [_row(message) for message in self.messages]

    def to_pandas(self) -> "pandas.DataFrame":
        """Returns `rows()` as a DataFrame in which no integer is rounded, and times keep their nanoseconds."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas() needs pandas; install it, or use rows()", name="pandas") from error

        rows = self.rows()
        columns: dict[str, Any] = {}
        for name in dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]):
            values = [row.get(name) for row in rows]
            columns[name] = pandas.Series(values, dtype=_exact_dtype(values))
        nanos = [message.fields["header"]["sequencerNanoTime"] for message in self.messages]
        columns["sequencer_time"] = pandas.to_datetime(pandas.Series(nanos, dtype="int64"), unit="ns", utc=True)
        return pandas.DataFrame(columns)


def _row(message: Message) -> dict[str, Any]:
    own = (message.topic, *message.topic.split("/", 3), message.sequence_number, message.time)
    row: dict[str, Any] = dict(zip(_COLUMNS, own, strict=True))
    if isinstance(message.payload, dict):
        _flatten(message.payload, "", row)
    else:
        row["payload"] = message.payload
    return row


def _flatten(fields: Mapping[str, Any], prefix: str, row: dict[str, Any]) -> None:
    for key, value in fields.items():
        name = prefix + key.replace("\\", "\\\\").replace(".", "\\.")
        if name in _TAKEN:
            name = f"payload.{name}"
        if isinstance(value, dict) and value:
            _flatten(value, f"{name}.", row)
        else:
            row[name] = value


def _exact_dtype(values: Sequence[Any]) -> Any:
    """Returns None where pandas chooses well. Left alone, it makes floats of integers beside a gap or a fraction."""
    kinds = set(map(type, values))
    gaps = type(None) in kinds
    kinds.discard(type(None))
    if kinds == {bool}:
        return "boolean" if gaps else "bool"
    if int not in kinds:
        return None
    integers = [value for value in values if type(value) is int]
    least, most = min(integers), max(integers)
    if kinds == {int} and least >= -(2**63) and most < 2**63:
        return "Int64" if gaps else "int64"
    if kinds == {int} and least >= 0 and most < 2**64:
        return "UInt64" if gaps else "uint64"
    return "float64" if kinds == {int, float} and max(-least, most) <= 2**53 else object
