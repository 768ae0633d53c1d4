"""Whether a camera is being judged, and when its blindness becomes a fault."""

import math

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.tracking import LONGEST_GAP_S

_SLOWEST_GOOD_INTERVAL_S = 1.4
# A camera of 1 frame a second needs this long to fill its first clip.
_FILLING_S = 8.0
_RECOVERY_S = 3.0
# A freeze can take this long to show again, to a service that was restarted or to another worker.
_RECOVERY_FROM_FREEZE_S = 30.0
# Results that come now late and now on time must not make the reading flicker.
_SLOW_LASTS_S = 5.0


class Sight:
    """One camera's health. `trouble` is what its reader reports, or None while that makes clips."""

    def __init__(self, fault_delay_s: float, now_s: float, faulted: bool = False) -> None:
        self.trouble: Reason | None = Reason.CONNECTING
        # A camera that is watched in turns has one fault for as long as that lasts, and not one for each turn.
        self.faulted, self.in_turns = faulted, False
        # A fault keeps only its first cause, so any that stands at a start may be a freeze by now.
        self._unproven_s = _RECOVERY_FROM_FREEZE_S * faulted
        self.fault_delay_s, self._now_s = fault_delay_s, now_s
        self._judged_s: float | None = None
        self._interrupted, self._slow_until_s = False, -math.inf
        self._interval_s = self._blind_s = self._earlier_blind_s = self._seeing_s = 0.0

    def judged(self, now_s: float) -> None:
        interval_s = 0 if self._judged_s is None else now_s - self._judged_s
        # A long wait that the camera did not cause means that the detector is too slow.
        self._interval_s = 0 if self._interrupted else interval_s
        self._judged_s, self._interrupted = now_s, False
        if self._interval_s > _SLOWEST_GOOD_INTERVAL_S or self.in_turns:
            self._slow_until_s = now_s + _SLOW_LASTS_S

    def lost(self) -> None:
        """A detector's failure is certain, so its fault waits for no delay."""
        self._judged_s, self.faulted = None, True

    def reason(self, now_s: float) -> Reason:
        if self.trouble:
            return self.trouble
        wait_s = math.inf if self._judged_s is None else max(self._interval_s, now_s - self._judged_s)
        if wait_s > LONGEST_GAP_S:
            return Reason.UNJUDGED
        if self.in_turns:
            return Reason.SLOW
        if self.faulted:
            return Reason.RECOVERING
        return Reason.SLOW if wait_s > _SLOWEST_GOOD_INTERVAL_S or now_s < self._slow_until_s else Reason.OK

    def advance(self, now_s: float) -> None:
        """Blind time adds up and judged time pays it back, so a camera that keeps dropping out is a fault too."""
        elapsed_s, self._now_s = now_s - self._now_s, now_s
        reason = self.reason(now_s)
        self._interrupted |= self.trouble is not None
        if reason.quality is Quality.BAD:
            self._blind_s, self._seeing_s = self._blind_s + elapsed_s, 0
            # The allowance also covers the moment between a first clip and its result.
            filling = reason in (Reason.STARTING, Reason.BETWEEN_VIEWS) or (
                reason is Reason.UNJUDGED and self._judged_s is None
            )
            self.faulted |= self._earlier_blind_s + self._blind_s >= self.fault_delay_s + _FILLING_S * filling
            if reason is Reason.FROZEN and self._blind_s >= self.fault_delay_s:
                self._unproven_s = _RECOVERY_FROM_FREEZE_S
            return
        # One spell leaves at most half the delay owing, so a slow start does not make a fault of the next hiccup.
        owed_s = self._earlier_blind_s + min(self._blind_s, self.fault_delay_s / 2)
        self._earlier_blind_s = max(0, min(owed_s, self.fault_delay_s) - elapsed_s)
        self._blind_s, self._seeing_s = 0, self._seeing_s + elapsed_s
        self._unproven_s -= elapsed_s
        self.faulted &= self.in_turns or self._seeing_s < _RECOVERY_S or self._unproven_s > 0
