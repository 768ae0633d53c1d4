"""The ISA-18.2 state machine: an alarm, an action and a time give the alarm that follows."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from plumewatch.alarms.records import Alarm, EventType, Hold, Kind, Note, Outcome, Priority, Repair, State, Verdict

MOST_ENTRIES = 100
# Time zones put a day's work up to a day either side of its date in UTC.
_ZONE_SLACK = timedelta(days=1)
_CLOCK_SET_BACK = timedelta(minutes=5)


class NotAllowedError(Exception):
    """Its message is for the operator."""


@dataclass(frozen=True)
class Clear:
    """`since` is when the cause went, if news of that has come late."""

    latching: bool = False
    since: datetime | None = None


@dataclass(frozen=True)
class Acknowledge:
    by: str


@dataclass(frozen=True)
class Reset:
    by: str


@dataclass(frozen=True)
class Escalate:
    pass


@dataclass(frozen=True)
class Release:
    pass


@dataclass(frozen=True)
class Supersede:
    pass


@dataclass(frozen=True)
class Judge:
    verdict: Verdict
    equipment: str | None = None


Action = Clear | Acknowledge | Reset | Escalate | Hold | Release | Supersede | Judge | Note | Repair

EVENT_TYPES: dict[type, EventType] = {
    Clear: "cleared",
    Acknowledge: "acknowledged",
    Reset: "reset",
    Escalate: "escalated",
    Hold: "held",
    Release: "released",
    Supersede: "superseded",
    Judge: "judged",
    Note: "noted",
    Repair: "repair_recorded",
}


def step(alarm: Alarm, action: Action, at: datetime) -> Alarm:
    """An action that has nothing to do gives an equal alarm. One that makes no sense raises `NotAllowedError`."""
    alarm = _applied(alarm, action, at)
    return _with(alarm, settled_at=at) if alarm.state is State.NORMAL and not alarm.settled_at else alarm


def due(alarm: Alarm, at: datetime, escalate_after_s: float) -> Action | None:
    """What the passing of time calls for."""
    if alarm.hold:
        return Release() if has_expired(alarm.hold, at) else None
    overdue = (at - alarm.annunciated_at).total_seconds() >= escalate_after_s
    return Escalate() if overdue and _can_escalate(alarm) else None


def has_expired(hold: Hold, at: datetime) -> bool:
    """A clock that is set back ends a timed hold, which could otherwise last for years."""
    return hold.until is not None and not hold.at - _CLOCK_SET_BACK <= at < hold.until


def _applied(alarm: Alarm, action: Action, at: datetime) -> Alarm:
    match action:
        case Clear(latching, since) if alarm.standing:
            cleared = _with(alarm, cleared_at=since or at, needs_reset=latching and not _raised_under_hold(alarm))
            # The alarm that was shelved stays on the shelf, to take in its repeats.
            return _released(cleared, at) if alarm.hold and alarm.hold.alarm != alarm.id else cleared
        case Acknowledge(by):
            return _acknowledged(alarm, by, at)
        case Reset(by):
            _require(not alarm.standing, "Its cause is still present, so it cannot be reset.")
            return _with(_acknowledged(alarm, by, at), needs_reset=False) if alarm.needs_reset else alarm
        case Escalate() if _can_escalate(alarm):
            higher = list(Priority)[min(list(Priority).index(alarm.priority) + 1, len(Priority) - 1)]
            return _with(alarm, escalated_at=at, priority=higher)
        case Hold():
            return _held(alarm, action)
        case Release():
            return _released(alarm, at)
        case Supersede() if alarm.kind is Kind.FAULT and alarm.state is State.RETURNED_UNACKNOWLEDGED:
            return _with(alarm, excused=True)
        case Judge(verdict, equipment):
            _require(alarm.kind is Kind.LEAK, "Only a leak alarm takes a verdict.")
            confirmed = verdict.outcome is Outcome.CONFIRMED_LEAK
            _require(confirmed or not alarm.repairs, "It has repair records, so it stays a confirmed leak.")
            return _with(_acknowledged(alarm, verdict.by, at), verdict=verdict, equipment=equipment or alarm.equipment)
        case Note():
            _require(len(alarm.notes) < MOST_ENTRIES, f"An alarm takes at most {MOST_ENTRIES} notes.")
            return _with(alarm, notes=(*alarm.notes, action))
        case Repair():
            _require(alarm.outcome is Outcome.CONFIRMED_LEAK, "Only a confirmed leak takes repair records.")
            _require(len(alarm.repairs) < MOST_ENTRIES, f"A leak takes at most {MOST_ENTRIES} repair records.")
            in_range = (alarm.raised_at - _ZONE_SLACK).date() <= action.on <= (at + _ZONE_SLACK).date()
            _require(in_range, "The date must be between the alarm's and today's.")
            return _with(alarm, repairs=(*alarm.repairs, action))
    return alarm


def _acknowledged(alarm: Alarm, by: str, at: datetime) -> Alarm:
    if alarm.acknowledged_at or alarm.excused:
        return alarm
    return _with(_answered(alarm, by, at), acknowledged_at=at, acknowledged_by=by)


def _answered(alarm: Alarm, by: str, at: datetime) -> Alarm:
    return alarm if alarm.answered_at else _with(alarm, answered_at=at, answered_by=by)


def _held(alarm: Alarm, hold: Hold) -> Alarm:
    if hold.mode is not State.SHELVED:
        return _with(alarm, hold=hold) if alarm.standing else alarm
    _require(alarm.state is not State.NORMAL, "It is back to normal, so there is nothing to shelve.")
    _require(not alarm.hold or alarm.state is State.SHELVED, f"It is {alarm.state.replace('_', ' ')} already.")
    return _with(_answered(alarm, hold.by, hold.at), hold=hold)


def _released(alarm: Alarm, at: datetime) -> Alarm:
    """A cause that is still present sounds again. One that has gone does only if it was sounding when it was held."""
    if not (hold := alarm.hold):
        return alarm
    free = _with(alarm, hold=None)
    if alarm.standing:
        return _with(free, acknowledged_at=None, acknowledged_by=None, escalated_at=None, annunciated_at=at)
    seen_or_silent = hold.mode is State.SHELVED or _raised_under_hold(alarm)
    return _with(free, excused=seen_or_silent and free.waiting and not alarm.needs_reset)


def _raised_under_hold(alarm: Alarm) -> bool:
    return alarm.hold is not None and alarm.hold.at <= alarm.raised_at


def _can_escalate(alarm: Alarm) -> bool:
    """A leak matters even after it has gone. A fault does not."""
    return alarm.waiting and not alarm.escalated_at and (alarm.standing or alarm.kind is Kind.LEAK)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise NotAllowedError(otherwise)


def _with(alarm: Alarm, **changes: Any) -> Alarm:
    return alarm.model_copy(update=changes)
