"""How the plant reaches whatever watches its cameras: a station in its own process, or workers."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, Self

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.backend import Backend
from plumewatch.service.station.messages import Listener, Order, Status
from plumewatch.service.station.metrics import Family
from plumewatch.service.station.requests import Reply, Request
from plumewatch.service.station.station import Station


class Stations(AbstractContextManager[Any], Protocol):
    """A worker is known by its name, and a station in this process by None."""

    def configure(self, orders: Sequence[Order]) -> None: ...

    def ask(self, request: Request[Reply]) -> Reply:
        """Raises `NotAllowedError` if nobody answers."""

    def tell(self, request: Request[None]) -> None:
        """Returns at once, and may come to nothing."""

    def statuses(self) -> Mapping[str | None, Status]: ...

    def roll_call(self) -> list[Reason]:
        """Tells the plant of cameras that nobody reports on, and returns the stations' own troubles."""

    def families(self) -> Mapping[str | None, list[Family]]: ...


class OwnStation:
    def __init__(self, backend: Backend, listener: Listener, drafts: Path) -> None:
        self._station = Station(backend, listener, drafts)

    def __enter__(self) -> Self:
        self._station.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._station.__exit__(*exception)

    def configure(self, orders: Sequence[Order]) -> None:
        self._station.configure(orders)

    def ask(self, request: Request[Reply]) -> Reply:
        return request.run(self._station)

    def tell(self, request: Request[None]) -> None:
        request.run(self._station)

    def statuses(self) -> Mapping[str | None, Status]:
        return {None: self._station.status()}

    def roll_call(self) -> list[Reason]:
        return self._station.troubles()

    def families(self) -> Mapping[str | None, list[Family]]:
        return {None: self._station.metrics.families()}
