"""A real server that can be killed, and a proxy that loses what it is told to."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE.parents[1]
PATIENCE = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def python(program, server, path=PACKAGE / "src"):
    """Starts a program that finds the package at `path`, and the server by ORDO_SERVER."""
    return subprocess.Popen(
        [sys.executable, "-c", program],
        env=os.environ | {"PYTHONPATH": str(path), "ORDO_SERVER": server.address},
        cwd=server.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


class Server:
    def __init__(self, binary, folder, settings):
        self.folder = folder
        self._command = [binary, "serve", "--data", folder / "data", *(f"--set={each}" for each in settings)]
        # Below the ports that the system hands out, so that none is taken between a kill and a restart.
        for attempt in range(100):
            self.port = 20_000 + (os.getpid() * 31 + attempt) % 10_000
            self.address = f"127.0.0.1:{self.port}"
            if self._launch():
                return
        raise AssertionError((folder / "log").read_text())

    def _launch(self):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*self._command, "--listen", self.address], stdout=subprocess.PIPE, stderr=log, text=True
            )
        if "listening on" in self.process.stdout.readline():
            return True
        self.kill()
        return False

    def start(self):
        assert self._launch(), (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    close = kill

    def restart(self):
        self.kill()
        self.start()


class Proxy:
    """Passes TCP on to a port. `on_request` and `on_answer` are given each piece, and return whether it goes on.

    One that returns False cuts the connection, one that returns None swallows the piece, and bytes replace it.
    The question that comes before a client's first publish, and its answer, are spared.
    """

    def __init__(self, port):
        self.on_request = self.on_answer = lambda _: True
        self.connections = 0
        self._port = port
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def lose_answer(self, then=lambda: None):
        """Cuts the connection in place of the next answer, once `then` has run."""

        def lose(_):
            self.on_answer = lambda _: True
            then()
            return False

        self.on_answer = lose

    def cut_after(self, size, then=lambda: None):
        """Cuts the connection once about this many bytes have come from the server, and `then` has run."""

        def count(piece):
            nonlocal size
            if (size := size - len(piece)) <= 0:
                self.lose_answer(then)
            return True

        self.on_answer = count

    @contextlib.contextmanager
    def holding(self):
        """Holds answers back. It yields an event that is set when one is waiting."""
        waiting, released = threading.Event(), threading.Event()
        self.on_answer = lambda _: waiting.set() or released.wait()
        try:
            yield waiting
        finally:
            released.set()

    def close(self):
        _shut(self._listener)
        self._accepting.join()
        _shut(*self._sockets)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket()
                self._sockets += [near, far]
                self.connections += 1
                for each in (near, far):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                if far.connect_ex(("127.0.0.1", self._port)):
                    _shut(near)
                    continue
                spared = [False]
                threading.Thread(target=self._pass, args=(near, far, "on_request", spared), daemon=True).start()
                threading.Thread(target=self._pass, args=(far, near, "on_answer", spared), daemon=True).start()

    def _pass(self, source, sink, hook, spared):
        with contextlib.suppress(OSError):
            while piece := source.recv(16 << 10):
                if hook == "on_request":
                    spared[0] = piece.startswith(b"GET /api/bus/application ")
                if (verdict := spared[0] or getattr(self, hook)(piece)) is False:
                    break
                if verdict:
                    sink.sendall(verdict if isinstance(verdict, bytes) else piece)
        _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def payloads(client, filters="*"):
    return [message.payload for message in client.log(filters)]


def make_key(admin, name, role, **limits):
    return admin.request("POST", "/api/bus/keys", body={"name": name, "role": role, **limits})["key"]
