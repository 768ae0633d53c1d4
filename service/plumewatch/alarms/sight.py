"""Whether a camera is being judged, and when its blindness becomes a fault."""

from enum import StrEnum

from plumewatch.alarms.tracking import LONGEST_GAP_S

_SLOWEST_GOOD_INTERVAL_S = 1.4
# A camera of 1 frame a second needs this long to fill its first clip.
_FILLING_S = 8.0
_RECOVERY_S = 3.0


class Quality(StrEnum):
    GOOD = "good"
    UNCERTAIN = "uncertain"
    BAD = "bad"


class Reason(StrEnum):
    OK = "ok"
    RECOVERING = "recovering"
    SLOW = "slow"
    CONNECTING = "connecting"
    NO_KEY_FRAME = "no_key_frame"
    STARTING = "starting"
    DOWN = "down"
    WRONG_PASSWORD = "wrong_password"
    NO_SUCH_STREAM = "no_such_stream"
    STALLED = "stalled"
    LAGGING = "lagging"
    DAMAGED = "damaged"
    FROZEN = "frozen"
    BLANK = "blank"
    TOO_FEW_FRAMES = "too_few_frames"
    UNJUDGED = "unjudged"
    CUT_OFF = "cut_off"
    TOO_SHORT = "too_short"
    JOURNAL = "journal"

    @property
    def quality(self) -> Quality:
        if self is Reason.OK:
            return Quality.GOOD
        return Quality.UNCERTAIN if self in (Reason.RECOVERING, Reason.SLOW) else Quality.BAD

    @property
    def detail(self) -> str:
        return _DETAILS[self]


_DETAILS = {
    Reason.OK: "Watching.",
    Reason.RECOVERING: "Judged again. The fault clears if this lasts.",
    Reason.SLOW: "Judged less than once a second. The camera is slow, or the machine is overloaded.",
    Reason.CONNECTING: "Waiting for the first picture.",
    Reason.NO_KEY_FRAME: "Waiting for the first key frame. Set the camera to send one at least every 4 s.",
    Reason.STARTING: "Too few unbroken frames for a clip so far.",
    Reason.DOWN: "The stream ended or cannot be opened. Check the camera, its address and the network.",
    Reason.WRONG_PASSWORD: "The user name or password is wrong or missing. Correct it in the config.",
    Reason.NO_SUCH_STREAM: "There is no stream at this address. Check the path: a web page or snapshot will not do.",
    Reason.STALLED: "The camera sends nothing. Check the camera and the network.",
    Reason.LAGGING: "Frames arrive late. The network or the machine cannot keep up.",
    Reason.DAMAGED: "Frames are damaged, up to the next key frame.",
    Reason.FROZEN: "The picture does not change. The camera is stuck, or its bit rate is too low to show gas.",
    Reason.BLANK: "The picture is featureless. Check the lens, the focus, and that equipment is in view.",
    Reason.TOO_FEW_FRAMES: "Frames are over 2 s apart. Set the camera to 1 frame a second or more.",
    Reason.UNJUDGED: "No recent result. Frames have stopped, or the detector has failed or is overloaded.",
    Reason.CUT_OFF: "The file ends before its stated length. Copy it again.",
    Reason.TOO_SHORT: "Too little could be judged to raise an alarm. That takes 6 s, or 15 s at 1 frame a second.",
    Reason.JOURNAL: "The journal cannot be written, so new alarms would not survive a restart. Free some disk space.",
}


class Sight:
    """One camera's health. `trouble` is what its reader reports, or None while that makes clips."""

    def __init__(self, fault_delay_s: float, now_s: float, faulted: bool = False) -> None:
        self.trouble: Reason | None = Reason.CONNECTING
        self.faulted = faulted
        self._fault_delay_s, self._now_s = fault_delay_s, now_s
        self._judged_s: float | None = None
        self._interval_s = self._blind_s = self._earlier_blind_s = self._seeing_s = 0.0

    def judged(self, now_s: float) -> None:
        interval_s = 0 if self._judged_s is None else now_s - self._judged_s
        self._interval_s, self._judged_s = interval_s if interval_s <= LONGEST_GAP_S else 0, now_s

    def reason(self, now_s: float) -> Reason:
        if self.trouble:
            return self.trouble
        if self._judged_s is None or now_s - self._judged_s > LONGEST_GAP_S:
            return Reason.UNJUDGED
        if self.faulted:
            return Reason.RECOVERING
        return Reason.SLOW if max(self._interval_s, now_s - self._judged_s) > _SLOWEST_GOOD_INTERVAL_S else Reason.OK

    def advance(self, now_s: float) -> None:
        """Blind time adds up and judged time pays it back, so a camera that keeps dropping out is a fault too."""
        elapsed_s, self._now_s = now_s - self._now_s, now_s
        reason = self.reason(now_s)
        if reason.quality is Quality.BAD:
            self._blind_s, self._seeing_s = self._blind_s + elapsed_s, 0
            # The allowance also covers the moment between a first clip and its result.
            filling = reason is Reason.STARTING or (reason is Reason.UNJUDGED and self._judged_s is None)
            self.faulted |= self._earlier_blind_s + self._blind_s >= self._fault_delay_s + _FILLING_S * filling
            return
        # One spell leaves at most half the delay owing, so a slow start does not make a fault of the next hiccup.
        owed_s = self._earlier_blind_s + min(self._blind_s, self._fault_delay_s / 2)
        self._earlier_blind_s = max(0, min(owed_s, self._fault_delay_s) - elapsed_s)
        self._blind_s, self._seeing_s = 0, self._seeing_s + elapsed_s
        self.faulted &= self._seeing_s < _RECOVERY_S
