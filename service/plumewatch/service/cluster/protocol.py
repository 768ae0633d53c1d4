"""What is kept in Redis. All of it can be made again, so Redis may lose its data at any time."""

from enum import StrEnum, auto
from typing import NamedTuple

from pydantic import TypeAdapter

from plumewatch.service.station.messages import Message, Reading, Standing, Status
from plumewatch.service.station.metrics import Family

# A worker or coordinator that has been silent for this long is taken for dead.
LEASE_S = 4.0
QUEUED, TAKEN = b"queued", b"taken"
FIELD = b"json"
FAMILIES = TypeAdapter(list[Family])


class Key(StrEnum):
    """The number is this protocol's version, so that processes that would misread each other do not meet."""

    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return f"plumewatch:1:{name.lower()}"

    def of(self, name: str) -> str:
        return f"{self}:{name}"

    # Written by the coordinator.
    BULLETIN = auto()
    ORDERS = auto()  # Hash: each camera's Order.
    EDITIONS = auto()  # Hash: a digest of each Order, without its drift.
    REVISION = auto()  # A digest of those.
    REQUESTS = auto()  # A stream for each worker, of Call.
    # Written by workers.
    MEMBERS = auto()  # Hash: each worker's Member.
    LEASES = auto()  # Hash: each camera's worker. A lease lasts as long as that Member is alive.
    METRICS = auto()  # Hash: each worker's list of Family.
    REPORTS = auto()  # Stream of Report.
    LEAKS = auto()  # Stream of LeakNews.
    EVIDENCE = auto()  # Stream of Parcel.
    DRIFT = auto()  # Stream of Drifted.
    REPLY = auto()  # A list for each Call.
    # For each piece of an outbox: QUEUED once it is in its stream, and TAKEN once it is on the coordinator's disk.
    MARK = auto()


class Bulletin(Message, frozen=True):
    """It expires, so it is there only while a coordinator is. `ahead_s` is how far its clock is ahead of Redis's."""

    coordinator: str
    ahead_s: float
    standing: dict[str, list[Standing]]


class Member(Message, frozen=True):
    """Times here and in a report are on Redis's clock, which is the only one that all can read."""

    beat_s: float
    run: str
    ready: bool
    leaving: bool


class Report(Message, frozen=True):
    worker: str
    run: str
    sent_s: float
    status: Status
    readings: dict[str, Reading]


class Drifted(Message, frozen=True):
    camera: str
    drift: dict[str, str]


class Call(NamedTuple):
    """`reply_to` is empty if no reply is wanted."""

    kind: str
    reply_to: str
    request: str
