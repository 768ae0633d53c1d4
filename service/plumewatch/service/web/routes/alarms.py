"""Alarms, and what operators do to them."""

from datetime import date, timedelta
from typing import Annotated, Literal, Self

from fastapi import APIRouter, HTTPException, Query
from pydantic import AwareDatetime, Field, model_validator

from plumewatch.alarms.lifecycle import Acknowledge, Action, Judge, Reset
from plumewatch.alarms.performance import Performance, performance
from plumewatch.alarms.records import Alarm, FalseCause, Kind, Note, Outcome, Priority, Repair, State, Verdict
from plumewatch.service.config import MOST_CAMERAS
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.users import User
from plumewatch.service.web.parameters import (
    AS_VIEWER,
    LARGEST_ID,
    AlarmId,
    Body,
    Cursor,
    KnownAlarm,
    Limit,
    Name,
    Operator,
    Page,
    Service,
    SomeText,
    Text,
    page_of,
)
from plumewatch.service.web.routes.cameras import TimedHold

router = APIRouter(prefix="/api/v1", tags=["alarms"])

_HOUR_S = 3600


class Several(Body):
    ids: list[Annotated[int, Field(ge=0, le=LARGEST_ID)]] = Field(min_length=1, max_length=10 * MOST_CAMERAS)


class SeveralShelved(Several, TimedHold):
    pass


class NewVerdict(Body):
    outcome: Outcome
    cause: FalseCause | None = Field(default=None, description="Required for a false alarm.")
    equipment: Name | None = Field(default=None, description="The tag of what leaks.")
    note: Text = ""

    @model_validator(mode="after")
    def _has_a_cause_if_false(self) -> Self:
        if (self.outcome is Outcome.FALSE_ALARM) != (self.cause is not None):
            raise ValueError("a false alarm needs a `cause`, and no other outcome takes one")
        return self


class NewNote(Body):
    text: SomeText


class NewRepair(Body):
    on: date
    result: Literal["attempted", "repaired"]
    note: Text = ""


def _act(service: Pipeline, alarm_id: int, user: User, action: Action) -> Alarm:
    return service.desk.act([alarm_id], user.name, lambda _: action)[0]


@router.get("/alarms", dependencies=[AS_VIEWER])
def alarms(
    service: Service,
    limit: Limit = 100,
    cursor: Cursor = None,
    camera: str | None = None,
    kind: Kind | None = None,
    state: State | None = None,
    priority: Priority | None = None,
    outcome: Outcome | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
) -> Page[Alarm]:
    """Every alarm, newest first. `since` and `until` bound when it was raised."""
    history = service.desk.history
    # A misspelt name must not read as a camera with no alarms. A removed camera's history stays open.
    if camera is not None and camera not in service.cameras and not history.alarms(AlarmFilter(camera), 1):
        raise HTTPException(404, "There is no such camera.")
    found = history.alarms(AlarmFilter(camera, kind, state, priority, outcome, since, until), limit + 1, cursor)
    return page_of([(alarm.id, alarm) for alarm in found], limit)


@router.post("/alarms/acknowledge")
def acknowledge_several(user: Operator, chosen: Several, service: Service) -> list[Alarm]:
    """As for a flood."""
    return service.desk.act(chosen.ids, user.name, lambda _: Acknowledge(user.name))


@router.post("/alarms/shelve")
def shelve_several(user: Operator, chosen: SeveralShelved, service: Service) -> list[Alarm]:
    hold = chosen.as_hold(State.SHELVED, user, service)
    return service.desk.act(chosen.ids, user.name, lambda alarm: hold.model_copy(update={"alarm": alarm.id}))


@router.post("/alarms/unshelve")
def unshelve_several(user: Operator, chosen: Several, service: Service) -> list[Alarm]:
    return service.desk.unshelve(chosen.ids, user.name)


@router.get("/alarms/{id}", dependencies=[AS_VIEWER])
def alarm(found: KnownAlarm) -> Alarm:
    return found


@router.post("/alarms/{id}/acknowledge")
def acknowledge(user: Operator, id: AlarmId, service: Service) -> Alarm:
    """Acknowledging twice changes nothing."""
    return _act(service, id, user, Acknowledge(user.name))


@router.post("/alarms/{id}/shelve")
def shelve(user: Operator, id: AlarmId, hold: TimedHold, service: Service) -> Alarm:
    """Keep it and its repeats from sounding for a time."""
    return shelve_several(user, SeveralShelved(ids=[id], **hold.model_dump()), service)[0]


@router.post("/alarms/{id}/unshelve")
def unshelve(user: Operator, id: AlarmId, service: Service) -> Alarm:
    return service.desk.unshelve([id], user.name)[0]


@router.post("/alarms/{id}/reset")
def reset(user: Operator, id: AlarmId, service: Service) -> Alarm:
    """End a latching alarm whose cause has gone."""
    return _act(service, id, user, Reset(user.name))


@router.post("/alarms/{id}/verdict")
def judge(user: Operator, leak: KnownAlarm, given: NewVerdict, service: Service) -> Alarm:
    """Say what a leak alarm was, which acknowledges it too. A later verdict replaces it."""
    days, confirmed = service.config.repairs, given.outcome is Outcome.CONFIRMED_LEAK
    verdict = Verdict(
        by=user.name,
        at=service.desk.now(),
        first_attempt_due=leak.raised_at + timedelta(days.first_attempt_days) if confirmed else None,
        repair_due=leak.raised_at + timedelta(days.repair_days) if confirmed else None,
        **given.model_dump(exclude={"equipment"}),
    )
    with service.evidence.store.paused_sweeping():
        return _act(service, leak.id, user, Judge(verdict, given.equipment))


@router.post("/alarms/{id}/notes")
def add_note(user: Operator, id: AlarmId, note: NewNote, service: Service) -> Alarm:
    return _act(service, id, user, Note(by=user.name, at=service.desk.now(), text=note.text))


@router.post("/alarms/{id}/repairs")
def record_repair(user: Operator, id: AlarmId, repair: NewRepair, service: Service) -> Alarm:
    return _act(service, id, user, Repair(by=user.name, at=service.desk.now(), **repair.model_dump()))


@router.get("/performance", dependencies=[AS_VIEWER])
def alarm_performance(service: Service, hours: Annotated[int, Query(ge=1, le=31 * 24)] = 24) -> Performance:
    """The load on the operators over this many clock hours, of which the last is the present one."""
    desk, now_s = service.desk, service.desk.now().timestamp()
    since_s = (now_s // _HOUR_S + 1 - hours) * _HOUR_S
    with desk.lock:
        open_alarms = list(desk.open.values())
    return performance(desk.history.occurrences(since_s), open_alarms, since_s, desk.history.first_record_s(), now_s)
