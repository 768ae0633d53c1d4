"""The ISA-18.2 measures of an alarm system's load on its operators."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel, Field

from plumewatch.alarms.records import Alarm, Kind, Outcome

_HOUR_S, _TEN_MINUTES_S = 3600, 600
_CHATTERING_COUNT = 3
_FLOOD_COUNT = 10
_LISTED = 10


class Occurrence(NamedTuple):
    """`sounded` is false for an alarm that was held from the start, or that followed the first of a flood."""

    raised_s: float
    camera: str | None
    kind: str
    sounded: bool
    answer_s: float | None
    outcome: str | None


class CameraLoad(BaseModel):
    camera: str | None
    leaks: int
    faults: int
    false_alarms: int


class Chatter(BaseModel):
    camera: str | None
    kind: Kind
    most_in_10_minutes: int


class Performance(BaseModel):
    since: datetime
    by_hour: list[int] = Field(description="Alarms that sounded in each hour from `since`. A flood counts once.")
    alarms_an_hour: float
    most_in_10_minutes: int
    flooded_share: float = Field(description="The share of 10-minute periods with over 10 alarms.")
    median_answer_s: float | None = Field(description="From an alarm to its first acknowledgement or shelving.")
    slow_answer_s: float | None = Field(description="The 90th percentile of the same.")
    verdicts: dict[Outcome, int]
    standing: list[Alarm] = Field(description="The oldest alarms whose cause is present now.")
    chattering: list[Chatter] = Field(description="Those raised three times or more within 10 minutes.")
    worst_cameras: list[CameraLoad]


def performance(
    occurrences: Sequence[Occurrence], open_alarms: Iterable[Alarm], since_s: float, watched_from_s: float, now_s: float
) -> Performance:
    """`occurrences` are in order of time. Rates leave out the time before `watched_from_s`."""
    sounded = [one.raised_s - since_s for one in occurrences if one.sounded]
    by_hour, by_period = (Counter(int(at_s // size) for at_s in sounded) for size in (_HOUR_S, _TEN_MINUTES_S))
    watched_s = max(_HOUR_S, now_s - max(since_s, watched_from_s))
    answers = sorted(one.answer_s for one in occurrences if one.sounded and one.answer_s is not None)
    times: dict[tuple[str | None, str], list[float]] = defaultdict(list)
    for one in occurrences:
        times[one.camera, one.kind].append(one.raised_s)
    bursts = Counter({point: _most_within_ten_minutes(some) for point, some in times.items()})
    totals = Counter(one.camera for one in occurrences)
    judged = [one for one in occurrences if one.outcome]
    false = Counter(one.camera for one in judged if one.outcome == Outcome.FALSE_ALARM)
    verdicts = Counter(one.outcome for one in judged)
    return Performance(
        since=datetime.fromtimestamp(since_s, UTC),
        by_hour=[by_hour[hour] for hour in range(int((now_s - since_s) // _HOUR_S) + 1)],
        alarms_an_hour=round(len(sounded) * _HOUR_S / watched_s, 2),
        most_in_10_minutes=max(by_period.values(), default=0),
        flooded_share=sum(count > _FLOOD_COUNT for count in by_period.values()) * _TEN_MINUTES_S / watched_s,
        median_answer_s=statistics.median(answers) if answers else None,
        slow_answer_s=answers[len(answers) * 9 // 10] if answers else None,
        verdicts={outcome: verdicts[outcome] for outcome in Outcome},
        standing=sorted((alarm for alarm in open_alarms if alarm.standing), key=lambda a: a.raised_at)[:_LISTED],
        chattering=[
            Chatter(camera=camera, kind=Kind(kind), most_in_10_minutes=most)
            for (camera, kind), most in bursts.most_common(_LISTED)
            if most >= _CHATTERING_COUNT
        ],
        worst_cameras=[
            CameraLoad(
                camera=camera,
                leaks=len(times[camera, Kind.LEAK]),
                faults=len(times[camera, Kind.FAULT]),
                false_alarms=false[camera],
            )
            for camera, _ in totals.most_common(_LISTED)
        ],
    )


def _most_within_ten_minutes(times_s: Sequence[float]) -> int:
    most = 0
    for index, time_s in enumerate(times_s):
        most += time_s - times_s[index - most] <= _TEN_MINUTES_S
    return most
