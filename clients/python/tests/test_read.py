import hashlib
from datetime import datetime

import pandas as pd
import pytest

import ordo


def test_snapshots_of_a_view_and_of_the_past(client):
    first = client.publish("T/s/g/a", {"n": 1})
    client.publish("T/s/g/a", {"n": 2})
    client.publish("T/s/g/b", {"n": 3})
    assert [message.payload for message in client.snapshot("T", where="payload.n + 1 > 3")] == [{"n": 3}]
    assert [message.payload for message in client.snapshot("T", as_of=first)] == [{"n": 1}]
    second = client.snapshot("T/s/g/a").messages[0]
    exactly = pd.Timestamp(second.header.sequencer_nano_time, tz="Asia/Tokyo")
    assert [message.payload for message in client.snapshot("T", as_of=exactly)] == [{"n": 2}]
    assert second.time == exactly.floor("us")
    with pytest.raises(ordo.InvalidError, match=r"^asOf: .* has no time zone"):
        client.snapshot(as_of=datetime(2026, 1, 1))
    with pytest.raises(ordo.InvalidError) as raised:
        client.snapshot(where="payload.n >")
    assert raised.value.code == "invalid-expression"


def test_a_snapshot_that_is_cut_is_never_taken_for_whole(proxy, connect, client):
    client.publish_atomically(ordo.Draft(f"T/s/g/{i}", i) for i in range(500))
    reader = connect(proxy)
    reader.snapshot("Nothing")
    proxy.cut_after(50_000)
    assert len(reader.snapshot()) == 500
    assert proxy.connections == 2


def test_no_two_fields_share_a_column(client):
    payload = {"topic": 1, "payload": {"topic": 2}, "a": {"b": 3, "none": {}}, "a.b": 4, "a\\": {"b": 5}, "id": [6]}
    number = client.publish("T/s/g/EUR/USD", payload)
    client.publish("T/s/g/plain", 7)
    snapshot = client.snapshot()
    first, second = snapshot.rows()
    assert first == {
        "topic": "T/s/g/EUR/USD",
        "topic_type": "T",
        "topic_source": "s",
        "topic_group": "g",
        "topic_id": "EUR/USD",
        "sequence_number": number,
        "sequencer_time": snapshot.messages[0].time,
        "payload.topic": 1,
        "payload.payload.topic": 2,
        "a.b": 3,
        "a.none": {},
        "a\\.b": 4,
        "a\\\\.b": 5,
        "id": [6],
    }
    assert second["payload"] == 7
    assert list(pd.DataFrame(snapshot.rows())) == list(snapshot.to_pandas())


def test_a_frame_rounds_no_integer(client):
    big = 2**63 - 1
    client.publish(
        "T/s/g/a", {"gap": big, "unsigned": big + 2, "huge": 2**70 + 1, "mixed": big, "price": 1, "ok": True}
    )
    client.publish("T/s/g/b", {"gap": None, "mixed": 0.5, "price": 1.5})
    snapshot = client.snapshot()
    frame = snapshot.to_pandas()
    names = ["gap", "unsigned", "huge", "mixed", "price", "ok"]
    assert [str(frame[name].dtype) for name in names] == ["Int64", "UInt64", "object", "object", "float64", "boolean"]
    assert [int(frame[name][0]) for name in names[:4]] == [big, big + 2, 2**70 + 1, big]
    assert frame["gap"].isna().tolist() == [False, True]
    assert frame["sequencer_time"][0].value == snapshot.messages[0].header.sequencer_nano_time
    assert list(client.snapshot("Nothing").to_pandas()) == list(frame)[:7]


@pytest.mark.parametrize("to", [None, 10**9])
def test_the_log_goes_on_over_a_kill_and_ends_where_it_began(server, client, to):
    numbers = client.publish_atomically(ordo.Draft("T/s/g/a", i) for i in range(2100))
    read = []
    for message in client.log("T", to=to):
        read.append(message.payload)
        if message.payload == 10:
            server.restart()
            client.publish("T/s/g/a", "later")
    assert read == list(range(2100))
    assert [message.payload for message in client.log("T", from_=numbers[5], to=numbers[7])] == [5, 6, 7]
    assert [message.payload for message in client.history("T/s/g/a", before=numbers[250])] == list(range(249, -1, -1))


def test_a_cause_gives_its_number_and_its_trace(client):
    client.publish("Tick/s/g/a", 1)
    client.publish("Rate/s/g/a", 2)
    tick, rate = client.snapshot()
    client.publish("Quote/s/g/a", 3, cause=tick, inputs=[rate, tick, rate.sequence_number])
    [quote] = client.snapshot("Quote")
    name = tick.sequence_number.to_bytes(8) + tick.header.sequencer_nano_time.to_bytes(8)
    assert quote.trace_id == hashlib.sha256(name).digest()[:16].hex()
    assert (quote.header.cause_sequence_number, quote.inputs) == (tick.sequence_number, (rate.sequence_number,))
    assert [(step.message.payload, step.link) for step in client.why(quote)] == [(3, None), (2, "input"), (1, "cause")]
    assert [step.message.payload for step in client.why(quote, causes_only=True)] == [3, 1]

    client.publish_atomically(ordo.Draft("Order/s/g/a", i, cause=quote) for i in range(1100))
    assert [step.message.payload for step in client.effects(tick)] == [1, 3, *range(1100)]
    assert [step.message.payload for step in client.trace(quote.trace_id)] == [3, *range(1100)]


def test_a_span_is_carried_on(client):
    parent = f"00-{'a' * 32}-{'b' * 16}-01"
    client.publish("T/s/g/a", 1, traceparent=parent, tracestate="k=v")
    client.void("T/s/g/a", cause=client.snapshot().messages[0])
    *_, void = client.log()
    assert (void.trace_id, void.fields["traceparent"], void.fields["tracestate"]) == ("a" * 32, parent, "k=v")
