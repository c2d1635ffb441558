import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from support import ROOT, Proxy, Server

import ordo


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    if given := os.environ.get("ORDOTEST_BINARY"):
        return given
    built = tmp_path_factory.mktemp("bin") / "ordo"
    subprocess.run(["go", "build", "-o", built, "./cmd/ordo"], cwd=ROOT, check=True)
    return built


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.startswith("ORDO_"):
            monkeypatch.delenv(name)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(binary, tmp_path_factory, cleanup):
    return lambda *settings: cleanup.enter_context(closing(Server(binary, tmp_path_factory.mktemp("bus"), settings)))


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def proxy(server, cleanup):
    return cleanup.enter_context(closing(Proxy(server.port)))


@pytest.fixture
def connect(cleanup):
    return lambda target, **options: cleanup.enter_context(ordo.Client(target.address, **options))


@pytest.fixture
def client(server, connect):
    return connect(server)


@pytest.fixture
def nowhere():
    """An address that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)
