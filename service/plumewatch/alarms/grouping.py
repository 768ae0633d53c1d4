"""Which alarms belong together: the faults of one flood, and the repeats of a shelved alarm."""

from collections.abc import Iterable
from datetime import timedelta

from plumewatch.alarms.reasons import DOUBTS, Reason
from plumewatch.alarms.records import Alarm, Hold, Kind, State
from plumewatch.runtime.detections import area, overlap

_FLOOD_WINDOW = timedelta(seconds=15)
# A failed switch or recorder shows as any of these, depending on what each connection was doing.
_NETWORK = {Reason.CONNECTING, Reason.DOWN, Reason.STALLED, Reason.LAGGING, Reason.NO_SUCH_STREAM, Reason.DAMAGED}
_SAME_PLACE_OVERLAP = 0.5
_MOST_GROWTH = 4
MOST_RETURNED_FAULTS = 5


def flood_of(alarm: Alarm, others: Iterable[Alarm]) -> int | None:
    """The first fault of a flood: another camera's, with a like cause, from just before."""
    if alarm.kind is not Kind.FAULT or alarm.camera is None or alarm.hold:
        return None
    for other in others:
        alike = other.reason is alarm.reason or {other.reason, alarm.reason} <= _NETWORK
        recent = timedelta(0) <= alarm.raised_at - other.raised_at <= _FLOOD_WINDOW
        if alike and recent and other.standing and not other.hold and other.camera not in (None, alarm.camera):
            return other.flood or other.id
    return None


def shelf_for(alarm: Alarm, others: Iterable[Alarm]) -> Hold | None:
    """A shelf takes in repeats only. Gas at another place, or far more of it, is a new leak and must sound."""
    for other in others:
        if not (other.hold and other.hold.alarm == other.id and _point(other) == _point(alarm)):
            continue
        if alarm.region and other.region:
            near = overlap(alarm.region, other.region) >= _SAME_PLACE_OVERLAP
            if near and area(alarm.region) <= _MOST_GROWTH * area(other.region):
                return other.hold
        else:
            return other.hold
    return None


def superseded_by(alarm: Alarm, others: Iterable[Alarm]) -> list[Alarm]:
    """A camera that keeps dropping out with nobody there must not fill the list, so its oldest faults give way."""
    if alarm.kind is not Kind.FAULT:
        return []
    same = (other for other in others if other.camera == alarm.camera and _point(other) == _point(alarm))
    return [other for other in same if other.state is State.RETURNED_UNACKNOWLEDGED][: 1 - MOST_RETURNED_FAULTS]


def fault_kind(camera: str | None, reason: Reason | None) -> Reason | str | None:
    """A camera has one fault for blindness and one for doubt, whatever their reasons. The service has one each."""
    return reason if camera is None else "doubt" if reason in DOUBTS else "blindness"


def _point(alarm: Alarm) -> tuple[object, ...]:
    return alarm.camera, alarm.view, alarm.kind, fault_kind(alarm.camera, alarm.reason)
