"""Where a client connects and as whom, from its arguments and the environment."""

import os
import ssl
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from ._errors import InvalidError

Tls = bool | str | os.PathLike[str] | ssl.SSLContext | None

_DEFAULT_PORT = 9858


@dataclass(frozen=True, slots=True)
class Server:
    host: str
    port: int
    secure: bool

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}"


def read_servers(given: str | Iterable[str] | None, tls: Tls) -> tuple[list[Server], ssl.SSLContext]:
    place = "servers"
    if given is None:
        place, given = "ORDO_SERVER", os.environ.get("ORDO_SERVER") or "127.0.0.1"
    trusted = (os.environ.get("ORDO_TLS_CA") or False) if tls is None else tls
    texts = given.split(",") if isinstance(given, str) else given
    servers = [_read_server(text.strip(), place, secure=trusted is not False) for text in texts]
    if not servers:
        raise InvalidError("the list is empty", place=place, mend="give at least one HOST:PORT")
    if tls is not None and any(server.secure == (tls is False) for server in servers):
        raise InvalidError("it contradicts an address's scheme", place="tls", mend="write the addresses as HOST:PORT")
    if not any(server.secure for server in servers):
        return servers, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's authorities is slow
    if isinstance(trusted, ssl.SSLContext):
        return servers, trusted
    try:
        return servers, ssl.create_default_context(cafile=None if isinstance(trusted, bool) else trusted)
    except OSError as error:
        raise InvalidError(
            f"{trusted} cannot be read: {error}",
            place="ORDO_TLS_CA" if tls is None else "tls",
            mend="name a PEM file with the authority's certificate",
        ) from None


def _read_server(text: str, place: str, *, secure: bool) -> Server:
    mend = "write HOST:PORT, http://HOST:PORT or https://HOST:PORT"
    if "@" in text:  # the text may hold a password, so it is not shown
        raise InvalidError("an address has a user's name", place=place, mend=f"{mend}, and give a key as key=")
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        port = {"": _DEFAULT_PORT, "http": 80, "https": 443}[url.scheme]
        if not url.hostname or url.path.strip("/") or url.query or url.fragment or " " in text:
            raise ValueError(text)
        host = url.hostname.encode("idna").decode()
        return Server(host, port if url.port is None else url.port, url.scheme == "https" if url.scheme else secure)
    except (KeyError, ValueError):
        raise InvalidError(f"{text!r} is not an address", place=place, mend=mend) from None


def read_identity(key: str | None, application: str | None) -> dict[str, str]:
    """Returns the headers that say who is calling."""
    place = "key" if key is not None else "ORDO_KEY"
    key = (os.environ.get("ORDO_KEY", "") if key is None else key).strip()
    headers = {"Authorization": f"Bearer {header_text(key, place)}"} if key else {}
    if application or not key:
        headers["Ordo-Application"] = quote(application or _program_name(), safe="", errors="replace")
    return headers


def header_text(text: str, place: str) -> str:
    if not (text and text.isascii() and text.isprintable() and text == text.strip()):
        raise InvalidError("it cannot be sent in a header", place=place, mend="use printable ASCII, on one line")
    return text


def _program_name() -> str:
    path = Path(sys.argv[0] if sys.argv else "")
    name = path.parent.name if path.stem == "__main__" else path.stem
    return name if name and not name.startswith("-") and name != "ordo" else "python"
