"""What a plant would see: leaks found, time to alarm, and false alarms for each camera-day."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.detections import Box, Detection, area, overlap
from plumewatch.runtime.images import Image
from plumewatch.runtime.recordings import Recording

_DAY_S = 86_400
_CONFIDENCE = 0.95
# Gas that returns sooner than an alarm clears is the same leak.
_SAME_LEAK_S = 30.0
# An alarm's box is an average over some seconds, and a clip can be as long.
_MEMORY_S = 8.0
_ON_PLUME_OVERLAP = 0.3
# A box this large touches any plume.
_MOST_OF_THE_PICTURE = 0.7


class Raised(NamedTuple):
    frame: int
    box: Box
    score: float


@dataclass
class Watched:
    """By frame: its time, the time that each judged clip stands for, and its best detection. Boxes are fractions.

    The last of `times_s` is when the last frame ended.
    """

    times_s: list[float] = field(default_factory=list)
    seconds: float = 0
    damaged_frames: int = 0
    is_cut_off: bool = False
    judged_s: dict[int, float] = field(default_factory=dict)
    best: dict[int, list[Detection]] = field(default_factory=dict)
    alarms: dict[Sensitivity, list[Raised]] = field(default_factory=dict)

    def time_of(self, frame: int) -> float:
        return self.times_s[min(frame, len(self.times_s) - 1)]

    def between(self, first: int, last: int | None) -> "Watched":
        kept = range(first, len(self.times_s) if last is None else last + 1)
        return replace(
            self,
            seconds=self.time_of(kept.stop) - self.time_of(first),
            judged_s={frame: seconds for frame, seconds in self.judged_s.items() if frame in kept},
            best={frame: best for frame, best in self.best.items() if frame in kept},
            alarms={level: [alarm for alarm in alarms if alarm.frame in kept] for level, alarms in self.alarms.items()},
        )


# Is given each frame's number and time, and what makes its picture unless it is damaged.
See = Callable[[int, float, Callable[[], Image] | None], None]


class Watch(Protocol):
    """The service's own way from a recording to alarms, which callers hand in."""

    def __call__(self, recording: Recording, backend: Backend, first: int = 0, see: See | None = None) -> Watched: ...


@dataclass
class Outcome:
    """One video's alarms against its labels. A leak is a stretch of frames with gas, and `missed` has their middles."""

    delays_s: list[float] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)
    false: list[Raised] = field(default_factory=list)
    misplaced: list[Raised] = field(default_factory=list)
    repeats: int = 0
    gas_free_s: float = 0


def outcome(watched: Watched, sensitivity: Sensitivity, gas: Mapping[int, Sequence[Box]]) -> Outcome:
    time_of = watched.time_of
    leaks: list[list[int]] = []
    for frame in sorted(frame for frame, boxes in gas.items() if boxes):
        if leaks and time_of(frame) - time_of(leaks[-1][-1]) < _SAME_LEAK_S:
            leaks[-1].append(frame)
        else:
            leaks.append([frame])

    def during(leak: list[int], frame: int) -> bool:
        return leak[0] <= frame and time_of(frame) <= time_of(leak[-1]) + _MEMORY_S

    def on_plume(alarm: Raised) -> bool:
        earliest = bisect_left(watched.times_s, time_of(alarm.frame) - _MEMORY_S)
        recent = (gas.get(frame, ()) for frame in range(earliest, alarm.frame + 1))
        return any(
            overlap(alarm.box, box) >= _ON_PLUME_OVERLAP and area(alarm.box) <= max(_MOST_OF_THE_PICTURE, 2 * area(box))
            for boxes in recent
            for box in boxes
        )

    result, alarms = Outcome(), watched.alarms[sensitivity]
    for leak in leaks:
        within = [alarm for alarm in alarms if during(leak, alarm.frame)]
        right = [alarm for alarm in within if on_plume(alarm)]
        result.misplaced += [alarm for alarm in within if alarm not in right]
        result.repeats += max(0, len(right) - max(len(gas[frame]) for frame in leak))
        if right:
            result.delays_s.append(time_of(right[0].frame) - time_of(leak[0]))
        else:
            result.missed.append(leak[len(leak) // 2])
    result.false = [alarm for alarm in alarms if not any(during(leak, alarm.frame) for leak in leaks)]
    result.gas_free_s = sum(
        s for frame, s in watched.judged_s.items() if not any(during(leak, frame) for leak in leaks)
    )
    return result


def alarm_figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    delays_s = [delay_s for one in outcomes for delay_s in one.delays_s]
    false, days = sum(len(one.false) for one in outcomes), sum(one.gas_free_s for one in outcomes) / _DAY_S
    return {
        "leaks": len(delays_s) + sum(len(one.missed) for one in outcomes),
        "found": len(delays_s),
        "median_time_to_alarm_s": round(statistics.median(delays_s), 2) if delays_s else None,
        "longest_time_to_alarm_s": round(max(delays_s), 2) if delays_s else None,
        "repeat_alarms": sum(one.repeats for one in outcomes),
        "misplaced_alarms": sum(len(one.misplaced) for one in outcomes),
        "false_alarms": false,
        "gas_free_hours": round(24 * days, 4),
        "false_alarms_a_day": round(false / days, 2) if days else None,
        "false_alarms_a_day_at_most": round(poisson_bound(false) / days, 2) if days else None,
    }


def poisson_bound(count: int) -> float:
    """The mean at which this few events, or fewer, would be seen only one time in twenty."""
    low, high = float(count), 2.0 * count + 10
    for _ in range(40):
        mean = (low + high) / 2
        chance = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count + 1))
        low, high = (mean, high) if chance > 1 - _CONFIDENCE else (low, mean)
    return high
