"""From detections that come and go to one alarm for each leak."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from plumewatch.runtime.choices import SENSITIVITY_STEP
from plumewatch.runtime.detections import Box, Detection, log_odds, overlap, shifted_odds

# Results further apart than this say nothing about the time between them.
LONGEST_GAP_S = 2.5
_AFTER_GAP_S = 0.5
_LONGEST_TURN_S = 1.0
# Gas whose mean score is this far over the threshold, in log-odds, needs no more than the on-delay.
_SURE_MARGIN, _MOST_PATIENCE = 3.5, 0.75
_SAME_PLACE_OVERLAP = 0.3
# A leak stays where it is. A box that follows slowly sheds things that walk.
_FOLLOW_S = 4.0
# A standing alarm takes in gas this near, as a share of the picture, since the wind swings a plume about its source.
_REACH = 0.08
_HOLDING_SHARE_OF_THRESHOLD = 0.7
# A plume that shows for a quarter of the time holds its alarm.
_HOLDING_WEIGHT = 3


class Look(Enum):
    """Quick and slow clips take turns, unless a camera is so slow that it has only one kind."""

    QUICK = auto()
    SLOW = auto()
    ONLY = auto()


@dataclass(frozen=True)
class TrackingRules:
    threshold: float
    on_delay_s: float = 4.0
    off_delay_s: float = 30.0


def is_within_reach(leak: Box, box: Box) -> bool:
    return overlap(leak, (box[0] - _REACH, box[1] - _REACH, box[2] + _REACH, box[3] + _REACH)) > 0


@dataclass(eq=False)
class Track:
    """A place where gas has been seen. `raised_box` is set once it alarms."""

    box: Box
    score: float
    raised_box: Box | None = None
    seen_s: float = 0.0
    evidence_s: float = 0.0
    absence_s: float = 0.0

    def follow(self, detection: Detection, elapsed_s: float) -> None:
        self.seen_s += elapsed_s
        share = elapsed_s / min(self.seen_s, _FOLLOW_S)
        x1, y1, x2, y2 = (old + (new - old) * share for old, new in zip(self.box, detection.box, strict=True))
        self.box, self.score = (x1, y1, x2, y2), self.score + (detection.score - self.score) * share

    def explains(self, box: Box) -> bool:
        if self.raised_box is None:
            return overlap(self.box, box) >= _SAME_PLACE_OVERLAP
        return is_within_reach(self.box, box) or is_within_reach(self.raised_box, box)

    def fit(self, box: Box) -> tuple[bool, float]:
        return self.raised_box is not None, overlap(self.box, box)


class _Result(NamedTuple):
    time_s: float
    span_s: float
    found: list[Detection]


class LeakTracker:
    """One camera's leaks. Its timers count judged time only, so a blind camera neither raises nor clears."""

    def __init__(
        self, rules: TrackingRules, standing: Iterable[Track] = (), by_place: Callable[[Box], float] | None = None
    ) -> None:
        """`by_place` gives the threshold for a box, where that differs over the picture."""
        self._rules, self._tracks, self._by_place = rules, list(standing), by_place
        self._last_s, self._judged_s = float("-inf"), 0.0
        self._newest: dict[Look, _Result] = {}
        self.threshold = rules.threshold
        self._outlasted_on_delay = False

    @property
    def standing(self) -> list[Track]:
        return [track for track in self._tracks if track.raised_box is not None]

    def stand_only(self, scores: Mapping[Box, float]) -> None:
        """Make these the standing leaks, each known by the box that it was raised with."""
        kept = [track for track in self._tracks if track.raised_box is None or track.raised_box in scores]
        known = {track.raised_box for track in kept}
        self._tracks = kept + [Track(box, score, raised_box=box) for box, score in scores.items() if box not in known]

    @property
    def has_candidates(self) -> bool:
        return any(track.raised_box is None for track in self._tracks)

    @property
    def could_have_alarmed(self) -> bool:
        """Whether enough has been judged for no alarm to mean no leak."""
        undecided = self.has_candidates and self._judged_s < self._rules.on_delay_s * (1 + _MOST_PATIENCE)
        return self._outlasted_on_delay and not undecided

    def threshold_at(self, box: Box | None, look: Look) -> float:
        threshold = self._by_place(box) if box and self._by_place else self._rules.threshold
        # One kind of clip has fewer chances to find gas than two, and fewer to be fooled.
        return shifted_odds(threshold, -SENSITIVITY_STEP * (look is Look.ONLY))

    def update(
        self, time_s: float, clip_span_s: float, detections: list[Detection], look: Look = Look.QUICK
    ) -> tuple[list[Track], list[Track]]:
        """Take one clip's detections. Returns the tracks that it raised and those that it cleared."""
        elapsed_s = time_s - self._last_s if 0 < time_s - self._last_s <= LONGEST_GAP_S else _AFTER_GAP_S
        self._last_s = time_s
        self.threshold = self.threshold_at(None, look)
        # Gas that only one kind of clip shows has not gone in between.
        self._newest[look] = _Result(time_s, clip_span_s, detections)
        recent = [result for result in self._newest.values() if 0 <= time_s - result.time_s <= _LONGEST_TURN_S]
        seen = self._match(sorted((found for result in recent for found in result.found), key=lambda f: -f.score), look)
        # One passing event shows in every clip that holds it, so an alarm must outlast a clip.
        reach_s = max(result.span_s + _AFTER_GAP_S * (len(recent) - 1) for result in recent)
        on_delay_s = max(self._rules.on_delay_s, reach_s + min(elapsed_s, _AFTER_GAP_S))
        self._judged_s += elapsed_s
        self._outlasted_on_delay |= self._judged_s >= on_delay_s
        raised: list[Track] = []
        cleared: list[Track] = []
        for track in list(self._tracks):
            if track in seen:
                track.follow(seen[track], elapsed_s)
            if track.raised_box is not None:
                track.absence_s = max(0, track.absence_s + elapsed_s * (-_HOLDING_WEIGHT if track in seen else 1))
                if track.absence_s >= self._rules.off_delay_s:
                    cleared.append(track)
                    self._tracks.remove(track)
                continue
            track.evidence_s += elapsed_s if track in seen else -elapsed_s
            if track.evidence_s <= 0 or any(other.explains(track.box) for other in raised):
                self._tracks.remove(track)
            elif track.evidence_s >= max(on_delay_s, self._patience_s(track, look)):
                track.raised_box = track.box
                raised.append(track)
        return raised, cleared

    def _patience_s(self, track: Track, look: Look) -> float:
        """A distractor can score fairly well for some seconds, and a leak goes on. So doubtful gas must last longer."""
        margin = log_odds(track.score) - log_odds(self.threshold_at(track.box, look))
        return self._rules.on_delay_s * (1 + _MOST_PATIENCE * min(1, max(0, _SURE_MARGIN - margin)))

    def _match(self, detections: list[Detection], look: Look) -> dict[Track, Detection]:
        seen: dict[Track, Detection] = {}
        for detection in detections:
            threshold = self.threshold_at(detection.box, look)
            strong = detection.score >= threshold
            holding = detection.score >= threshold * _HOLDING_SHARE_OF_THRESHOLD
            candidates = [
                track
                for track in self._tracks
                if (holding if track.raised_box else strong) and track.explains(detection.box)
            ]
            if candidates:
                seen.setdefault(max(candidates, key=lambda track: track.fit(detection.box)), detection)
            elif strong:
                self._tracks.append(Track(detection.box, detection.score))
                seen[self._tracks[-1]] = detection
        return seen
