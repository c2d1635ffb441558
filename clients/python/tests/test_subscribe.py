import signal
import socket
import time
from itertools import islice

import pytest
from support import PATIENCE, python, until

import ordo
from ordo import _transport, _websocket


def values(events, count):
    return [event.message.payload for event in islice(events, count)]


def mirror_until_whole(events, mirror):
    """Applies events up to the snapshot's end, and returns that. No message may come twice."""
    for event in events:
        if event.kind == "snapshot":
            return event
        message = event.message
        assert message.sequence_number > mirror.get(message.topic, 0)
        if event.kind == "void":
            mirror.pop(message.topic, None)
        else:
            mirror[message.topic] = message.sequence_number
    raise AssertionError("the stream ended")


def cache(client, as_of):
    return {message.topic: message.sequence_number for message in client.snapshot("T", as_of=as_of)}


def test_the_kinds_of_event(client):
    number = client.publish("T/s/g/a", {"n": 1})
    with client.subscribe("T", where="payload.n > 0") as events:
        client.publish("T/s/g/a", {"n": 0})
        client.publish("T/s/g/b", {"n": "x" * 500_000}, cache_mode="DO_NOT_CACHE")
        client.publish("T/s/g/b", {"n": 2, "long": "x" * 500_000})
        client.void("T/s/g/b")
        got = list(islice(events, 5))
    assert [event.kind for event in got] == ["message", "snapshot", "leave", "message", "void"]
    assert got[0].message.sequence_number == number <= got[1].sequence_number
    assert len(got[3].message.payload["long"]) == 500_000
    assert list(events) == []


def test_evictions_are_told(serve, connect):
    client = connect(serve("cache.max-bytes=1MiB"))
    with client.subscribe("Other", from_="now") as events:
        numbers = [client.publish(f"T/s/g/{i}", "x" * 200_000) for i in range(8)]
        event = next(events)
    assert event.kind == "evict"
    assert event.through >= numbers[0]


def test_a_stream_has_no_gap_and_no_repeat_over_kills(server, connect, client, background):
    changes = []
    events = connect(server).subscribe("T", from_="now", on_connection=changes.append)
    reader = background(values, events, 3001)
    for i in range(3000):
        client.send("T/s/g/a", i)
        if i in (1000, 2000):
            client.publish("Other/s/g/a", 0)
            until(lambda i=i: changes.count(None) >= i // 1000)
            server.restart()
    client.publish("T/s/g/a", "end")
    assert reader.result(PATIENCE) == [*range(3000), "end"]
    assert [type(change) for change in changes[:3]] == [type(None), ordo.UnavailableError, type(None)]


def test_now_is_when_subscribe_returned(server, client):
    client.publish("T/s/g/a", "before")
    events = client.subscribe("T", from_="now")
    position = events.position
    server.restart()
    client.publish("T/s/g/a", "after")
    assert values(events, 1) == values(client.subscribe("T", after=position), 1) == ["after"]


def test_a_graceful_shutdown_is_ridden_out(server, client, background):
    reader = background(values, client.subscribe("T", from_="now"), 1)
    server.process.terminate()
    server.process.wait()
    server.restart()
    client.publish("T/s/g/a", 1)
    assert reader.result(PATIENCE) == [1]


@pytest.fixture
def cut_snapshot(server, proxy, connect, client):
    """A subscription whose snapshot is cut, and whose server is killed, while values that it lacks change."""
    client.publish_atomically(ordo.Draft(f"T/s/g/{i}", i) for i in range(1000))

    def meanwhile():
        server.restart()
        client.publish_atomically([ordo.Draft(f"T/s/g/{i}", "new") for i in (0, 998, 999, "late")])
        client.void("T/s/g/997")

    proxy.cut_after(150_000, then=meanwhile)
    return connect(proxy).subscribe("T")


def test_a_cut_snapshot_ends_only_when_the_copy_is_whole(cut_snapshot, proxy, client):
    mirror = {}
    end = mirror_until_whole(cut_snapshot, mirror)
    assert proxy.connections == 2
    assert "T/s/g/late" in mirror
    assert mirror == cache(client, end.sequence_number)


def test_a_position_from_a_cut_snapshot_still_leads_to_its_end(cut_snapshot, client):
    mirror = {}
    for event in cut_snapshot:
        mirror[event.message.topic] = event.message.sequence_number
        if event.message.payload == "new":
            break
    client.publish("T/s/g/later", 0)
    end = mirror_until_whole(client.subscribe("T", after=cut_snapshot.position), mirror)
    assert "T/s/g/later" not in mirror
    assert mirror == cache(client, end.sequence_number)


def test_an_eviction_after_a_cut_snapshots_end_comes_after_it(serve, connect):
    client = connect(serve("cache.max-bytes=1MiB"))
    position = client.snapshot().position
    whole_at = client.publish("Other/s/g/first", 0)
    for i in range(8):
        client.publish(f"Other/s/g/{i}", "x" * 200_000)
    events = client.subscribe("T", after=f"{position}~{whole_at}")
    assert [event.kind for event in islice(events, 2)] == ["snapshot", "evict"]


def test_a_position_is_that_of_the_last_event_handed_over(client):
    client.publish_atomically(ordo.Draft(f"T/s/g/{i}", i) for i in range(5))
    got, position = [], None
    for i in range(8):
        with client.subscribe("T", after=position) as events:
            event = next(events)
            got.append("end" if event.kind == "snapshot" else event.message.payload)
            position = events.position
        if i == 5:
            client.publish_atomically(ordo.Draft("T/s/g/live", i) for i in range(5, 10))
    assert got == [0, 1, 2, 3, 4, "end", 5, 6]
    with client.subscribe("T", after=position) as events:
        assert values(next(events.batches()), 9) == [7, 8, 9]
    client.publish("T/s/g/live", 10)
    assert values(client.subscribe("T", after=events.position), 1) == [10]


def test_a_lost_position_and_a_refusal_are_raised_by_subscribe(client, serve, connect):
    with pytest.raises(ordo.PositionLostError):
        client.subscribe(after=connect(serve()).snapshot().position)
    with pytest.raises(ordo.InvalidError, match=r"^after: "):
        client.subscribe(after="7")
    with pytest.raises(ordo.InvalidError, match=r"^after: "):
        client.subscribe(after="")
    with pytest.raises(ordo.InvalidError, match=r"^filter: "):
        client.subscribe("T//g")
    with pytest.raises(ordo.TooLargeError, match="fewer, wider filters"):
        client.subscribe([f"T/s/g/{i:0100}" for i in range(1000)])


def test_a_long_outage_ends_the_stream_with_its_position_good(server, client):
    events = client.subscribe("T", from_="now", timeout=0.1)
    server.kill()
    with pytest.raises(ordo.UnavailableError, match=server.address):
        next(events)
    server.start()
    client.publish("T/s/g/a", 1)
    assert values(client.subscribe("T", after=events.position), 1) == [1]


def test_silence_trips_the_watchdog_and_a_slow_loop_does_not(proxy, connect, client, monkeypatch):
    monkeypatch.setattr(_transport, "SILENCE_SECONDS", 0.2)
    reader = connect(proxy)
    reader.snapshot()  # from now on, a handshake that is slower than the watchdog is tried again
    events = reader.subscribe("T", from_="now")
    first = proxy.connections
    client.publish("T/s/g/a", 1)
    with events._stream._socket._socket.dup() as arrived:
        arrived.settimeout(PATIENCE)
        until(lambda: b'"payload":1}}' in arrived.recv(1 << 16, socket.MSG_PEEK))
    time.sleep(0.3)  # the slow loop
    assert values(events, 1) == [1]
    assert proxy.connections == first

    proxy.on_answer = lambda _: proxy.connections > first or None
    client.publish("T/s/g/a", 2)
    assert values(events, 1) == [2]
    assert proxy.connections > first


@pytest.mark.parametrize("state", ["reading", "backing off", "in a handshake"])
def test_close_from_another_thread_ends_the_loop(server, proxy, connect, background, monkeypatch, state):
    # Only close() can end these waits before the test's patience does.
    monkeypatch.setattr(_transport, "SILENCE_SECONDS", 10 * PATIENCE)
    reader = connect(proxy, timeout=10 * PATIENCE)
    events = reader.subscribe("T", from_="now")
    proxy.on_answer = lambda _: None
    loop = background(list, events)
    if state == "backing off":
        server.kill()
        until(lambda: proxy.connections > 2)
    elif state == "in a handshake":
        proxy.on_request = lambda _: None
        server.restart()
        until(lambda: proxy.connections > 1)
    with pytest.raises(TimeoutError):
        loop.result(0.02)
    reader.close()
    assert loop.result(PATIENCE) == []


def test_ctrl_c_waits_for_neither_a_stream_nor_an_absent_server(server):
    program = """
import math, ordo, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
with ordo.Client(timeout=math.inf) as client, client.subscribe(from_="now") as events:
    print(flush=True)
    input()
    client.send("T/s/g/a", 1)
    print(flush=True)
    next(events)
"""
    with python(program, server) as process:
        process.stdout.readline()
        server.kill()
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)
    assert "interrupted with 1 messages that may not be stored" in errors
    assert process.returncode == -signal.SIGINT


def test_an_event_past_the_limit_ends_the_stream_and_is_not_asked_for_again(proxy, connect, client, monkeypatch):
    monkeypatch.setattr(_websocket, "MAX_MESSAGE_BYTES", 5000)
    client.publish("T/s/g/a", "x" * 5000)
    with pytest.raises(ordo.TooLargeError, match="over 5000 bytes"):
        list(connect(proxy).subscribe("T"))
    assert proxy.connections == 1
