import dataclasses
import re
import threading

import pytest
from support import PATIENCE, make_key, payloads, python, until

import ordo
from ordo import _publisher, _transport


def test_options_reach_the_stored_message(server, connect):
    client = connect(server, application="prüfer 100%")
    number = client.publish(
        "Quote/ebs/fx/EUR/USD #1?&%2F",
        {"bid": 1.5},
        cache_mode="CACHE_FOREVER",
        editable=True,
        metadata={"desk": "fx"},
        application_sequence_number=2**63 - 1,
        envelope={"correlationId": "c-1"},
    )
    [stored] = client.snapshot("Quote/ebs/fx/EUR/USD #1?&%2F")
    header = stored.header
    assert (stored.sequence_number, stored.payload, stored.metadata) == (number, {"bid": 1.5}, {"desk": "fx"})
    assert (header.cache_mode, header.editable, header.application_name) == ("CACHE_FOREVER", True, "prüfer 100%")
    assert (header.application_sequence_number, stored.fields["correlationId"]) == (2**63 - 1, "c-1")


def test_the_typed_options_are_those_of_a_draft():
    fields = {field.name: field.type for field in dataclasses.fields(ordo.Draft) if field.kw_only}
    assert ordo.PublishOptions.__annotations__ | {"voided": bool} == fields


def test_messages_are_numbered_on_from_the_applications_last(server, proxy, connect):
    first, second = connect(server, application="pricer"), connect(proxy, application="pricer")
    assert first.last_application_sequence_number() == 0
    first.send("T/s/g/a", 0, envelope={"header": None})
    first.send("T/s/g/a", 0, application_sequence_number=2**60)
    assert first.last_application_sequence_number() == 2**60
    proxy.lose_answer()
    second.publish_atomically([ordo.Draft("T/s/g/a", 0), ordo.Draft("T/s/g/a", voided=True)])
    for bad in (-1, 2**64, 1.5, "7"):
        with pytest.raises(ordo.InvalidError, match=r"^application_sequence_number: "):
            second.send("T/s/g/a", 0, application_sequence_number=bad)
    second.publish("T/s/g/a", 0)
    numbers = [message.header.application_sequence_number for message in first.log()]
    assert numbers == [1, 2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3]


def test_a_batch_is_stored_whole_or_not_at_all(client):
    numbers = client.publish_atomically([ordo.Draft("T/s/g/a", 1), ordo.Draft("T/s/g/b", 2, if_sequence=0)])
    assert [message.sequence_number for message in client.snapshot()] == list(numbers)
    with pytest.raises(ordo.ConflictError):
        client.publish_atomically([ordo.Draft("T/s/g/a", voided=True), ordo.Draft("T/s/g/b", 3, if_sequence=0)])
    with pytest.raises(ordo.InvalidError, match=r"^drafts\[1\], T/s: "):
        client.publish_atomically([ordo.Draft("T/s/g/c", 4), ordo.Draft("T/s", 5)])
    assert payloads(client) == [1, 2]


def test_voids_follow_what_was_sent(client):
    for i in range(50):
        client.send(f"T/s/{i % 2}/{i}", i)
    assert len(client.void_matching("T/s/0")) == 25
    client.void("T/s/1/1")
    assert [message.payload for message in client.snapshot()] == list(range(3, 50, 2))
    assert not client.void_matching("T/s/0")
    with pytest.raises(ordo.InvalidError, match="empty"):
        client.void_matching([])


def test_each_message_is_stored_once_and_in_order_over_kills(server, client, background):
    client.publish("Warm/s/g/up", 0)

    def load(name):
        return [client.send(f"T/s/{name}/{i % 7}", i) for i in range(1500)]

    for names in ("ab", "cd"):
        loads = [background(load, name) for name in names]
        until(lambda names=names: client.snapshot(f"T/s/{names[0]}"))
        server.restart()
        pending = [each.result(PATIENCE) for each in loads]
        client.flush()
        for name, sent in zip(names, pending, strict=True):
            stored = [(message.payload, message.sequence_number) for message in client.log(f"T/s/{name}")]
            assert stored == [(i, each.result()) for i, each in enumerate(sent)]


def test_a_lost_answer_is_asked_for_again_after_a_kill(server, proxy, connect, client):
    proxy.lose_answer(then=server.restart)
    number = connect(proxy).publish("T/s/g/a", 1, if_sequence=0)
    assert proxy.connections == 2
    assert [message.sequence_number for message in client.log()] == [number]


def test_a_refusal_falls_on_the_guilty_message_alone(proxy, connect, client, caplog):
    sender = connect(proxy)
    guilty = {17: ("T/s", 17), 18: ("ordo.key/s/g/a", 18), 120: ("T/s/g/a", b"\xff"), 150: ("T/s/g/a", "x" * 2**20)}
    with proxy.holding():
        pending = [sender.send(*guilty.get(i, ("T/s/g/a", i))) for i in range(200)]
    with pytest.raises(ordo.InvalidError, match=r"^T/s: ") as raised:
        sender.flush()
    assert raised.value.__notes__ == ["4 sends have failed since the last flush, and this is the first"]
    assert "a send has failed: T/s: " in caplog.text
    for i, kind in {18: ordo.ForbiddenError, 120: ordo.InvalidError, 150: ordo.TooLargeError}.items():
        with pytest.raises(kind) as raised:
            pending[i].result()
        assert raised.value.place == guilty[i][0]
    assert payloads(client) == [i for i in range(200) if i not in guilty]
    sender.flush()


def test_a_condition_sees_the_sends_before_it(proxy, connect, client):
    sender = connect(proxy)
    with proxy.holding() as waiting:
        sender.send("T/s/g/first", 0)
        assert waiting.wait(PATIENCE)
        sender.send("T/s/g/a", 1)
        sender.send("T/s/g/a", 2, if_sequence=0)
        sender.send("T/s/g/b", 3)
    with pytest.raises(ordo.ConflictError, match=r"^T/s/g/a: "):
        sender.flush()
    assert payloads(client) == [0, 1, 3]


def test_a_small_body_limit_only_makes_requests_smaller(serve, connect):
    client = connect(serve("http.max-body-bytes=8KiB"))
    for i in range(600):
        client.send("T/s/g/a", i)
    client.flush()
    assert payloads(client) == list(range(600))


@pytest.mark.parametrize(("bound", "size"), [("MAX_QUEUED_MESSAGES", 5), ("MAX_QUEUED_BYTES", 5000)])
def test_send_blocks_while_the_queue_is_full(proxy, connect, client, background, monkeypatch, bound, size):
    monkeypatch.setattr(_publisher, bound, size)
    sender = connect(proxy)
    with proxy.holding():
        for _ in range(5):
            sender.send("T/s/g/a", "x" * 1000)
        blocked = background(sender.send, "T/s/g/a", "last")
        with pytest.raises(TimeoutError):
            blocked.result(0.05)
    blocked.result(PATIENCE).result()
    assert payloads(client)[5:] == ["last"]


def test_one_threads_flush_does_not_hide_anothers_failure(client, background):
    client.send("bad", 1)
    with pytest.raises(ordo.InvalidError):
        background(client.flush).result(PATIENCE)
    with pytest.raises(ordo.InvalidError):
        client.flush()


def test_close_raises_what_no_flush_has(client):
    client.send("bad", 1)
    with pytest.raises(ordo.InvalidError):
        client.close()
    with pytest.raises(ordo.ClosedError):
        client.send("T/s/g/a", 1)


def test_a_program_that_never_flushes_loses_nothing_silently(server, client):
    program = "import ordo\nc = ordo.Client()\nc.send('bad', 0)\nfor i in range(500): c.send('T/s/g/a', i)"
    _, errors = python(program, server).communicate(timeout=PATIENCE)
    assert "the program ends with a failed send that no flush has reported: bad: " in errors
    assert payloads(client) == list(range(500))


def test_a_forked_process_is_told_to_make_its_own_client(server):
    program = "import ordo, os\nc = ordo.Client()\nos.wait() if os.fork() else c.publish('T/s/g/a', 1)"
    assert "make one in each process" in python(program, server).communicate(timeout=PATIENCE)[1]


def test_what_was_never_sent_is_unavailable(server, connect):
    client = connect(server, timeout=0.1)
    client.publish("T/s/g/a", 1)
    server.kill()
    with pytest.raises(ordo.UnavailableError, match=server.address):
        client.publish("T/s/g/a", 2)
    server.start()
    client.publish("T/s/g/a", 3)
    assert payloads(client) == [1, 3]


def test_only_what_was_in_flight_is_in_doubt(server, proxy, connect, client):
    sender = connect(proxy, timeout=0.1)
    arrived, queued = threading.Event(), threading.Event()
    proxy.on_answer = lambda _: arrived.set() or not queued.wait()
    first = sender.send("T/s/g/a", 1)
    assert arrived.wait(PATIENCE)
    second = sender.send("T/s/g/a", 2)
    queued.set()
    with pytest.raises(ordo.OutcomeUnknownError):
        first.result()
    with pytest.raises(ordo.UnavailableError):
        second.result()
    with pytest.raises(ordo.OutcomeUnknownError):
        sender.flush()
    proxy.on_answer = lambda _: True
    sender.publish("T/s/g/a", 3)
    assert payloads(client) == [1, 3]


def test_a_request_is_not_repeated_once_the_server_may_have_forgotten_it(proxy, connect, monkeypatch):
    monkeypatch.setattr(_publisher, "_REMEMBERED_SECONDS", 0.001)
    proxy.lose_answer()
    with pytest.raises(ordo.OutcomeUnknownError):
        connect(proxy).publish("T/s/g/a", 1)
    assert proxy.connections == 1


def test_a_silent_connection_is_given_up(proxy, connect, client, monkeypatch):
    monkeypatch.setattr(_transport, "SILENCE_SECONDS", 0.2)
    proxy.on_answer = lambda _: proxy.connections > 1 or None
    connect(proxy).publish("T/s/g/a", 1)
    assert payloads(client) == [1]


def test_a_refusal_after_a_lost_answer_does_not_deny_what_was_stored(server, proxy, connect, client):
    admin = connect(server, key=make_key(client, "admin", "ADMIN"))
    sender = connect(proxy, key=make_key(admin, "sender", "OPERATOR"))
    proxy.lose_answer(then=lambda: admin.request("DELETE", "/api/bus/keys/sender"))
    with pytest.raises(ordo.OutcomeUnknownError) as raised:
        sender.publish("T/s/g/a", 1)
    assert isinstance(raised.value.__cause__, ordo.ForbiddenError)
    assert payloads(admin) == [1]


def test_a_refusal_that_rules_out_the_lost_attempt_is_raised_as_it_is(proxy, connect):
    sender = connect(proxy)
    old = sender.publish("T/s/g/a", 1)
    sender.publish("T/s/g/a", 2)
    for topic, version, kind in [
        ("bad", None, ordo.InvalidError),
        ("T/s/g/a", old, ordo.ConflictError),
        ("T/s/g/a", 0, ordo.OutcomeUnknownError),  # a void could yet let the first attempt in
    ]:
        proxy.lose_answer()
        with pytest.raises(kind):
            sender.publish(topic, 3, if_sequence=version)


def test_a_repeat_whose_body_does_not_arrive_does_not_deny_what_was_stored(proxy, connect, client):
    def spoil_the_body():
        proxy.on_request = lambda piece: re.sub(rb"Content-Length: \d+\r\n", b"Transfer-Encoding: chunked\r\n", piece)

    proxy.lose_answer(then=spoil_the_body)
    with pytest.raises(ordo.OutcomeUnknownError, match="body cannot be read"):
        connect(proxy).publish("T/s/g/a", "x" * 5000)
    assert len(payloads(client)) == 1


def test_ctrl_c_as_the_sending_thread_starts_leaves_no_second_one(client, monkeypatch):
    started, start = [], threading.Thread.start

    def interrupted(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(_publisher, "_IDLE_SECONDS", 10 * PATIENCE)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", interrupted)
        with pytest.raises(KeyboardInterrupt):
            client.publish("T/s/g/a", 0)
    client.publish("T/s/g/a", 1)
    until(lambda: not started[0].is_alive())
    assert payloads(client) == [1]


def test_a_void_by_filter_is_never_repeated(proxy, connect, client):
    client.publish("T/s/g/a", 1)
    proxy.lose_answer(then=lambda: client.publish("T/s/g/b", 2))
    with pytest.raises(ordo.OutcomeUnknownError):
        connect(proxy).void_matching("T")
    assert [message.payload for message in client.snapshot()] == [2]
