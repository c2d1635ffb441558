"""An exception class for each kind of problem."""

from collections.abc import Mapping


class OrdoError(Exception):
    """A problem, with its place, its cause and how to mend it.

    `code` is the server's name for it. A code that has no class of its own comes as this one.
    """

    code = "internal"

    def __init__(
        self,
        cause: str,
        *,
        place: str | None = None,
        mend: str | None = None,
        code: str | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place
        self.mend = mend
        self.code = code or self.code
        self.status = status
        """The HTTP status, if a server answered with one."""

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}; {self.mend}" if self.mend else text


class UnavailableError(OrdoError):
    """No server answered in time. Nothing was stored."""

    code = "unavailable"


class OutcomeUnknownError(OrdoError):
    """The request was sent, and may have taken effect."""

    code = "outcome-unknown"


class InvalidError(OrdoError, ValueError):
    """An argument, a topic, a payload or an expression is at fault."""

    code = "usage"


class TooLargeError(OrdoError):
    """The request is over the server's limit."""

    code = "too-large"


class ConflictError(OrdoError):
    """A version or a name is not as expected."""

    code = "conflict"


class NotFoundError(OrdoError):
    """There is no such value, message, workflow, run or route."""

    code = "not-found"


class ForbiddenError(OrdoError):
    """The key is missing or wrong, or may not do this."""

    code = "forbidden"


class LimitReachedError(OrdoError):
    """There are too many of something, such as requests, filters or types."""

    code = "limit-reached"


class FullError(OrdoError):
    """The server's disk or cache is full. Nothing was stored."""

    code = "disk-full"


class PositionLostError(OrdoError):
    """The position is of another bus, or went to retention, a power cut or a restore."""

    code = "position-lost"


class TypeRetiredError(OrdoError):
    """The type was retired meanwhile. Nothing was stored."""

    code = "type-retired"


class NotLeaderError(OrdoError):
    """The application has a leader, and only that may publish under its name."""

    code = "not-leader"


class RejectedError(OrdoError):
    """The value's publisher turned the edit down."""

    code = "rejected"


class TimedOutError(OrdoError):
    """An edit was not answered in time, or a run has not ended yet."""

    code = "timed-out"


class ClosedError(OrdoError):
    """The client is closed."""

    code = "closed"


_CLASSES: dict[str, type[OrdoError]] = {kind.code: kind for kind in OrdoError.__subclasses__()} | {
    "cache-full": FullError,
    "closed": UnavailableError,  # said by a server, it is about the server
}


def error_from(problem: Mapping[str, str], status: int | None = None) -> OrdoError:
    """Makes the exception for one of the server's problems."""
    code = problem["code"]
    kind = InvalidError if code.startswith("invalid-") else _CLASSES.get(code, OrdoError)
    if kind is UnavailableError:
        code = kind.code
    return kind(problem["cause"], place=problem.get("at"), mend=problem.get("mend"), code=code, status=status)


def faults_content(error: OrdoError) -> bool:
    """Whether every copy of a request would be refused so. A `usage` with no place is a body that did not arrive."""
    return isinstance(error, InvalidError) and (error.code != InvalidError.code or error.place is not None)


def client_closed() -> ClosedError:
    return ClosedError("the client is closed", mend="make a new Client")
