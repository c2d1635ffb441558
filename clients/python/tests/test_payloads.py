import dataclasses
import enum
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import ordo


@dataclasses.dataclass
class Fill:
    price: Decimal


def test_values_are_stored_with_every_digit(server, connect):
    digits = Decimal("12345678901234567890.12345678901234567890")
    pairs = [
        (digits, digits),
        (2**64 + 1, 2**64 + 1),
        (0.1, Decimal("0.1")),
        ('Grüße "\n', 'Grüße "\n'),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.float32(0.1), Decimal("0.1")),
        (np.True_, True),
        (np.array([[1, 2]]), [[1, 2]]),
        (np.array(["2026-03-01T09:30:00.000000001", "NaT"], "M8[ns]"), ["2026-03-01T09:30:00.000000001", None]),
        (pd.Timestamp("2026-03-01 09:30:00.000000001Z"), "2026-03-01T09:30:00.000000001+00:00"),
        (datetime(2026, 3, 1, 9, 30, tzinfo=UTC), "2026-03-01T09:30:00+00:00"),
        (date(2026, 3, 1), "2026-03-01"),
        ([pd.NA, pd.NaT], [None, None]),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (enum.Enum("Side", {"BUY": "buy"}).BUY, "buy"),
        (Fill(Decimal("1.10")), {"price": Decimal("1.10")}),
    ]
    client = connect(server, decimals=True)
    client.publish("T/s/g/a", [given for given, _ in pairs])
    client.publish("T/s/g/null", None)
    client.publish("Bytes/s/g/a", b"\x00\xff")
    client.publish("Bytes/s/g/empty", b"")
    expected = [[read for _, read in pairs], None, b"\x00\xff", b""]
    assert repr([message.payload for message in client.snapshot()]) == repr(expected)
    with client.subscribe("T/s/g/a") as events:
        assert next(events).message.payload == expected[0]


def looped():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        ({"legs": [1, float("nan")]}, r"payload.legs\[1\]: JSON has no nan; use None"),
        ({"p": np.float32("inf")}, "payload.p: JSON has no Infinity"),
        ({"p": Decimal("NaN")}, "payload.p: JSON has no NaN"),
        ({"p": b"x"}, "payload.p: the type bytes has no JSON form"),
        ({"p": np.timedelta64(1, "s")}, "payload.p: the type timedelta64 has no JSON form"),
        ({(1, 2): 3}, "payload: a key is of type tuple"),
        ("\ud800", "payload: the text has a lone surrogate"),
        (looped(), "the value holds itself"),
    ],
    ids=["nan", "infinity", "decimal", "bytes", "timedelta", "key", "surrogate", "loop"],
)
def test_what_json_cannot_hold_is_refused_by_name(nowhere, payload, words):
    with ordo.Client(nowhere) as client, pytest.raises(ordo.InvalidError, match=f"^T/s/g/a: {words}"):
        client.send("T/s/g/a", payload)


def test_an_outlandish_number_stops_no_reader(server, connect):
    client = connect(server, decimals=True)
    client.request(
        "POST", "/api/bus/publish", body=b'{"topic":"T/s/g/a","payload":[%b,1e%b]}' % (b"9" * 5000, b"9" * 30)
    )
    assert client.snapshot().messages[0].payload == [Decimal("9" * 5000), float("inf")]
