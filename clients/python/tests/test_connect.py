import math
import pickle
import subprocess
import sys
from pathlib import Path
from shutil import which

import pytest
from support import make_key, payloads

import ordo


def test_a_server_that_never_answered_is_an_error_at_once(nowhere):
    with ordo.Client(nowhere, timeout=math.inf) as client:
        for call in (client.snapshot, client.subscribe, lambda: client.publish("T/s/g/a", 1)):
            with pytest.raises(ordo.UnavailableError, match=f"^http://{nowhere}: .*refused.*ORDO_SERVER") as raised:
                call()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.code) == (ordo.UnavailableError, str(raised.value), "unavailable")


def test_calls_and_streams_move_to_the_next_server(server, proxy, nowhere):
    with ordo.Client([nowhere, proxy.address, server.address]) as client:
        events = client.subscribe(from_="now")
        client.publish("T/s/g/a", 1)
        assert proxy.connections == 2
        proxy.lose_answer(then=proxy.close)
        client.publish("T/s/g/a", 2)
        client.publish("T/s/g/a", 3)
        assert [next(events).message.payload for _ in range(3)] == payloads(client) == [1, 2, 3]
    with ordo.Client(f"{nowhere}, {proxy.address}") as client, pytest.raises(ordo.UnavailableError) as raised:
        client.snapshot()
    assert nowhere in raised.value.cause
    assert proxy.address in raised.value.cause


def test_the_environment_gives_the_defaults_and_no_proxy(server, client, nowhere, monkeypatch):
    monkeypatch.setenv("ORDO_KEY", make_key(client, "admin", "ADMIN") + "\n")
    monkeypatch.setenv("ORDO_SERVER", server.address)
    for name in ("http_proxy", "https_proxy", "all_proxy", "ws_proxy"):
        monkeypatch.setenv(name, f"http://{nowhere}")
    monkeypatch.setenv("no_proxy", "")
    with ordo.Client() as keyed:
        keyed.publish("T/s/g/a", 1)
        assert next(keyed.subscribe()).message.header.application_name == "admin"


@pytest.mark.parametrize(
    ("options", "place"),
    [
        ({"servers": "127.0.0.1:port"}, "servers"),
        ({"servers": "ftp://127.0.0.1"}, "servers"),
        ({"servers": "http://127.0.0.1/api"}, "servers"),
        ({"servers": "http://me:secret@127.0.0.1"}, "servers"),
        ({"servers": []}, "servers"),
        ({"servers": "http://127.0.0.1:1", "tls": True}, "tls"),
        ({"tls": "missing.pem"}, "tls"),
        ({"key": "secret\r\nMore: 1"}, "key"),
        ({"timeout": -1}, "timeout"),
    ],
)
def test_a_bad_option_is_named(options, place):
    with pytest.raises(ordo.InvalidError) as raised:
        ordo.Client(**options)
    assert raised.value.place == place
    assert "secret" not in str(raised.value)


def test_keys_and_roles(server, connect, client):
    admin = connect(server, key=make_key(client, "admin", "ADMIN"))
    viewer = connect(server, key=make_key(admin, "viewer", "VIEWER"))
    pricer = connect(server, key=make_key(admin, "pricer", "OPERATOR", publish=["Quote"]))
    for call in (client.snapshot, client.subscribe):
        with pytest.raises(ordo.ForbiddenError, match="ORDO_KEY") as raised:
            call()
        assert raised.value.status == 401
    for call in (lambda: viewer.publish("Quote/s/g/a", 0), viewer.edit_requests):
        with pytest.raises(ordo.ForbiddenError, match="needs OPERATOR"):
            call()

    events = viewer.subscribe("Quote", from_="now")
    for i, kind in enumerate(["Quote", "Trade", "Quote"]):
        pricer.send(f"{kind}/s/g/a", i)
    with pytest.raises(ordo.ForbiddenError, match=r"^Trade/s/g/a: "):
        pricer.flush()
    assert [next(events).message.payload for _ in range(2)] == [0, 2]
    admin.request("DELETE", "/api/bus/keys/viewer")
    with pytest.raises(ordo.ForbiddenError, match="revoked"):
        next(events)


def test_a_rate_that_cannot_be_waited_out_is_an_error(server, connect, client):
    admin = connect(server, key=make_key(client, "admin", "ADMIN"))
    slow = connect(server, key=make_key(admin, "slow", "VIEWER", requestsPerMinute=1), timeout=1)
    slow.request("GET", "/api/bus/whoami")
    with pytest.raises(ordo.LimitReachedError):
        slow.request("GET", "/api/bus/whoami")


def test_tls_with_an_authority_of_ones_own(serve, connect, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ordo -addext"
    openssl = which("openssl", path=Path(sys.executable).parent) or "openssl"
    command = [openssl, *options.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    server = serve(f"tls.cert-file={cert}", f"tls.key-file={key}")

    stranger, plain = connect(server, tls=True), connect(server)
    for call in (stranger.snapshot, stranger.subscribe):
        with pytest.raises(ordo.UnavailableError, match=r"CERTIFICATE_VERIFY_FAILED.*ORDO_TLS_CA"):
            call()
    for call in (plain.snapshot, plain.subscribe, lambda: plain.publish("T/s/g/a", 0)):
        with pytest.raises(ordo.OrdoError, match="TLS"):
            call()

    connect(server, tls=cert).publish("T/s/g/a", 1)
    monkeypatch.setenv("ORDO_TLS_CA", str(cert))
    assert next(connect(server).subscribe()).message.payload == 1


def test_request_reaches_any_route(client):
    assert client.request("GET", "/api/bus/status")["keys"] is False
    assert "# TYPE" in client.request("GET", "/metrics")
    with pytest.raises(ordo.NotFoundError):
        client.request("GET", "/api/nothing")
    with pytest.raises(ordo.InvalidError, match="use subscribe"):
        client.request("GET", "/api/bus/stream")
    with pytest.raises(ordo.InvalidError, match="start it with a slash"):
        client.request("GET", "api/bus/status")
