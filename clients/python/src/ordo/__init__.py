"""The Python client of Ordo. Start with `Client`."""

from ._client import Client
from ._draft import Draft, PublishOptions
from ._edits import EditRequest, EditRequests
from ._errors import (
    ClosedError,
    ConflictError,
    ForbiddenError,
    FullError,
    InvalidError,
    LimitReachedError,
    NotFoundError,
    NotLeaderError,
    OrdoError,
    OutcomeUnknownError,
    PositionLostError,
    RejectedError,
    TimedOutError,
    TooLargeError,
    TypeRetiredError,
    UnavailableError,
)
from ._lineage import Step
from ._message import CacheMode, Header, Message
from ._publisher import Pending
from ._query import Filters, Moment
from ._runs import Run, RunResult
from ._snapshot import Snapshot
from ._subscription import Change, Event, Evict, SnapshotEnd, Subscription

__all__ = [
    "CacheMode",
    "Change",
    "Client",
    "ClosedError",
    "ConflictError",
    "Draft",
    "EditRequest",
    "EditRequests",
    "Event",
    "Evict",
    "Filters",
    "ForbiddenError",
    "FullError",
    "Header",
    "InvalidError",
    "LimitReachedError",
    "Message",
    "Moment",
    "NotFoundError",
    "NotLeaderError",
    "OrdoError",
    "OutcomeUnknownError",
    "Pending",
    "PositionLostError",
    "PublishOptions",
    "RejectedError",
    "Run",
    "RunResult",
    "Snapshot",
    "SnapshotEnd",
    "Step",
    "Subscription",
    "TimedOutError",
    "TooLargeError",
    "TypeRetiredError",
    "UnavailableError",
]
