"""Requests and their replies, between the coordinator and a worker."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Generic, cast, get_type_hints

import redis
from pydantic import TypeAdapter

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.runtime.errors import UserError
from plumewatch.service.cluster.link import Link, as_entry
from plumewatch.service.cluster.protocol import FIELD, LEASE_S, Call, Key
from plumewatch.service.station import requests
from plumewatch.service.station.messages import Message
from plumewatch.service.station.requests import Reply, Request
from plumewatch.service.station.station import Station

log = logging.getLogger(__name__)

_CALL = TypeAdapter(Call)
_KINDS: dict[str, type[Request[Any]]] = {
    name: kind for name, kind in vars(requests).items() if isinstance(kind, type) and issubclass(kind, Request)
}
_WAIT_S, _KEPT_S, _MOST_WAITING = 0.5, 30, 1000


class _Answer(Message, Generic[Reply], frozen=True):
    reply: Reply | None = None
    refusal: str | None = None


@cache
def _answer_to(kind: str) -> Any:
    return _Answer[get_type_hints(_KINDS[kind].run)["return"]]  # type: ignore[misc]


def send(transaction: Any, worker: str, request: Request[Any], reply_to: str = "") -> None:
    call = Call(type(request).__name__, reply_to, request.model_dump_json())
    transaction.xadd(Key.REQUESTS.of(worker), as_entry(_CALL.dump_json(call)), maxlen=_MOST_WAITING)
    # A worker that comes back later must not do what nobody waits for any more.
    transaction.expire(Key.REQUESTS.of(worker), int(LEASE_S))


def ask(link: Link, worker: str, request: Request[Reply], is_there: Callable[[], bool]) -> Reply:
    reply_to, deadline_s = Key.REPLY.of(uuid.uuid4().hex), time.monotonic() + request.patience_s
    with suppress(redis.RedisError):
        with (link.bulk if request.patience_s > _KEPT_S else link.quick).pipeline() as transaction:
            send(transaction, worker, request, reply_to)
            transaction.execute()
        while time.monotonic() < deadline_s and is_there():
            if popped := link.quick.blpop([reply_to], _WAIT_S):
                answer = _answer_to(type(request).__name__).model_validate_json(popped[1])
                if answer.refusal:
                    raise NotAllowedError(answer.refusal)
                return cast(Reply, answer.reply)
    raise NotAllowedError(f"The worker {worker} did not answer. Try again.")


def answer_next(link: Link, worker: str, station: Station) -> None:
    for stream, entries in link.bulk.xread({Key.REQUESTS.of(worker): 0}, block=int(1000 * _WAIT_S)):
        for number, entry in entries:
            if link.quick.xdel(stream, number):
                call = _CALL.validate_json(entry[FIELD])
                threading.Thread(target=_answer, args=(link, call, station), name=call.kind, daemon=True).start()


def _answer(link: Link, call: Call, station: Station) -> None:
    try:
        answer = _answer_to(call.kind)(reply=_KINDS[call.kind].model_validate_json(call.request).run(station))
    except (NotAllowedError, UserError) as error:
        answer = _Answer(refusal=str(error))
    except Exception:
        log.exception("%s failed.", call.kind)
        answer = _Answer(refusal="The worker failed at this. See its log.")
    with suppress(redis.RedisError), link.bulk.pipeline() as transaction:
        if call.reply_to:
            transaction.rpush(call.reply_to, answer.model_dump_json()).expire(call.reply_to, _KEPT_S).execute()
