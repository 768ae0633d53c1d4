"""Connections to Redis, and the loops that use them."""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import redis
from pydantic import BaseModel, ValidationError
from redis.backoff import NoBackoff
from redis.retry import Retry

from plumewatch.runtime.errors import UserError
from plumewatch.service.cluster.protocol import FIELD, TAKEN, Key
from plumewatch.service.config import ClusterConfig

log = logging.getLogger(__name__)

_QUICK_S, _BULK_S, _RETRY_S = 2.0, 60.0, 0.25
_MARK_S = 600

Sent = TypeVar("Sent", bound=BaseModel)
Entries = list[tuple[bytes, dict[bytes, bytes]]]


class Link:
    """`quick` gives up soon, and `bulk` waits for large values. Neither repeats a command by itself."""

    def __init__(self, config: ClusterConfig) -> None:
        self._config = config
        self.quick, self.bulk = self._client(_QUICK_S), self._client(_BULK_S)
        self.trusted = threading.Event()
        self._problem, self.worked_s = "", -math.inf

    def check(self) -> None:
        """Raises `UserError` unless Redis answers with the password, and not without."""
        try:
            self.quick.ping()
            with self._client(_QUICK_S, signed_in=False) as stranger:
                try:
                    stranger.ping()
                except redis.AuthenticationError:
                    return
        except redis.AuthenticationError:
            problem = "It refuses the user or the password, or has no password. Set the same as its `requirepass`."
        except redis.RedisError as error:
            problem = f"{str(error).rstrip('.')}. Check that it runs, and the `url`, which has rediss:// only for TLS."
        else:
            problem = "It lets anyone in, and whoever can write to it can forge a clear. Set its `requirepass`."
        raise UserError(f"Redis cannot be used. {problem}")

    def lead(self, step: Callable[[], object], period_s: float, stop: threading.Event) -> None:
        """Repeat a step for as long as Redis can be trusted, and check it again after any error."""
        while not stop.is_set():
            try:
                if not self.trusted.is_set():
                    self.check()
                step()
            except (UserError, redis.RedisError) as error:
                self.trusted.clear()
                problem = str(error) if isinstance(error, UserError) else f"Redis cannot be used. {error}"
                if problem != self._problem:
                    log.error("%s", problem)
                self._problem = problem
                stop.wait(_RETRY_S)
            else:
                if self._problem:
                    log.info("Redis can be used again.")
                self._problem, self.worked_s = "", time.monotonic()
                self.trusted.set()
                stop.wait(period_s)

    def follow(self, step: Callable[[], object], period_s: float, stop: threading.Event) -> None:
        """Repeat a step while the leading one works. That one reports the errors."""
        while not stop.is_set():
            try:
                if self.trusted.wait(_RETRY_S):
                    step()
                    stop.wait(period_s)
            except redis.RedisError:
                stop.wait(_RETRY_S)

    def _client(self, timeout_s: float, signed_in: bool = True) -> Any:
        config, url = self._config, self._config.url.get_secret_value()
        options: dict[str, Any] = {"username": config.username, "password": config.given_password} if signed_in else {}
        if url.startswith("rediss"):
            options |= {"ssl_ca_certs": config.ca_file, "ssl_check_hostname": True}
        timeouts = {"socket_timeout": timeout_s, "socket_connect_timeout": _QUICK_S}
        return redis.Redis.from_url(url, protocol=2, retry=Retry(NoBackoff(), 0), **timeouts, **options)


def seconds(redis_time: tuple[int, int]) -> float:
    return redis_time[0] + redis_time[1] / 1e6


def as_entry(content: str | bytes, **more: str) -> dict[bytes, str | bytes]:
    return {FIELD: content} | {name.encode(): value for name, value in more.items()}


def parsed(kind: type[Sent], entries: Entries) -> list[Sent]:
    """One that is damaged must not block those behind it."""
    messages = []
    for _, entry in entries:
        try:
            messages.append(kind.model_validate_json(entry.get(FIELD, b"")))
        except ValidationError as error:
            log.error("A %s from a worker cannot be read, and is dropped. %s", kind.__name__, error)
    return messages


def mark_taken(transaction: Any, stream: Key, entries: Entries) -> None:
    for number, entry in entries:
        transaction.xdel(stream, number).set(Key.MARK.of(entry.get(b"mark", b"").decode()), TAKEN, ex=_MARK_S)
