"""Why a camera or a recording is or is not judged, as codes and in words."""

from enum import StrEnum


class Quality(StrEnum):
    GOOD = "good"
    UNCERTAIN = "uncertain"
    BAD = "bad"


class Reason(StrEnum):
    OK = "ok"
    RECOVERING = "recovering"
    SLOW = "slow"
    OUT_OF_SERVICE = "out_of_service"
    NOISY = "noisy"
    HAZY = "hazy"
    BLURRED = "blurred"
    MOVED = "moved"
    OBSCURED = "obscured"
    BUMP_TEST_FAILED = "bump_test_failed"
    VIEW_OVERDUE = "view_overdue"
    FIRST_TOUR = "first_tour"
    BETWEEN_VIEWS = "between_views"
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
    TOO_LARGE = "too_large"
    UNJUDGED = "unjudged"
    OVERLOADED = "overloaded"
    NO_WORKER = "no_worker"
    CUT_OFF = "cut_off"
    TOO_SHORT = "too_short"
    JOURNAL = "journal"
    EVIDENCE = "evidence"
    OUTPUT = "output"
    INTERNAL = "internal"
    REDIS = "redis"

    @property
    def quality(self) -> Quality:
        return _QUALITIES[self]

    @property
    def detail(self) -> str:
        return _DETAILS[self]


# A camera that is judged, and may not see a leak. These raise a fault apart from that for blindness.
DOUBTS = {
    Reason.NOISY,
    Reason.HAZY,
    Reason.BLURRED,
    Reason.MOVED,
    Reason.OBSCURED,
    Reason.BUMP_TEST_FAILED,
    Reason.VIEW_OVERDUE,
}
_UNCERTAIN = {Reason.RECOVERING, Reason.SLOW, Reason.OUT_OF_SERVICE, Reason.FIRST_TOUR, *DOUBTS}
OF_THE_SERVICE = Reason.JOURNAL, Reason.EVIDENCE, Reason.OUTPUT, Reason.INTERNAL, Reason.REDIS
_QUALITIES = (
    dict.fromkeys(Reason, Quality.BAD) | dict.fromkeys(_UNCERTAIN, Quality.UNCERTAIN) | {Reason.OK: Quality.GOOD}
)
_DETAILS = {
    Reason.OK: "Watching.",
    Reason.RECOVERING: "Judged again. The fault clears if this lasts.",
    Reason.SLOW: "Judged less than once a second. The camera is slow, or the machine is overloaded.",
    Reason.OUT_OF_SERVICE: "Still judged, but out of service, so its alarms do not sound.",
    Reason.NOISY: "The picture is far noisier than usual. Look for fog, rain, a dirty lens or a failing cooler.",
    Reason.HAZY: "The picture has far less contrast than usual. Look for fog or a dirty lens.",
    Reason.BLURRED: "The picture is far less sharp than usual. Check the focus, and clean the lens.",
    Reason.MOVED: "The view has changed. Aim the camera again, or check its zones and accept the new picture.",
    Reason.OBSCURED: "A large part of the view has lost its detail. Check for something on or before the lens.",
    Reason.BUMP_TEST_FAILED: "It no longer finds the test plume that it once did. Check the picture, and test again.",
    Reason.VIEW_OVERDUE: "A view of its tour has not been judged in time. Check the tour and the saved pictures.",
    Reason.FIRST_TOUR: "Some views of its tour have not been judged yet.",
    Reason.BETWEEN_VIEWS: "The picture is none of its saved views. It is moving, or has left its tour.",
    Reason.CONNECTING: "Waiting for the first picture.",
    Reason.NO_KEY_FRAME: "Waiting for the first key frame. Set the camera to send one at least every 4 s.",
    Reason.STARTING: "The video has just begun, or frames are missing, so a clip is not whole yet.",
    Reason.DOWN: "The stream ended or cannot be opened. Check the camera, its address and the network.",
    Reason.WRONG_PASSWORD: "The user name or password is wrong or missing. Correct it in the camera's settings.",
    Reason.NO_SUCH_STREAM: "There is no stream at this address. Check the path: a web page or snapshot will not do.",
    Reason.STALLED: "The camera sends nothing. Check the camera and the network.",
    Reason.LAGGING: "Frames arrive late. The network or the machine cannot keep up.",
    Reason.DAMAGED: "Frames are damaged, up to the next key frame.",
    Reason.FROZEN: "The picture does not change. The camera is stuck, or its bit rate is too low to show gas.",
    Reason.BLANK: "The picture is featureless. Check the lens, the focus, and that equipment is in view.",
    Reason.TOO_FEW_FRAMES: "Frames are over 2 s apart. Set the camera to 1 frame a second or more.",
    Reason.TOO_LARGE: "The picture is over the limit of 36 megapixels. Give it at its sensor's own size.",
    Reason.UNJUDGED: "No recent result. Frames have stopped, or the detector has failed or is overloaded.",
    Reason.OVERLOADED: "The machine is overloaded, so cameras are watched in turns. Move some to another machine.",
    Reason.NO_WORKER: "No worker reports on it. Check the workers, and Redis.",
    Reason.CUT_OFF: "The file ends before its stated length. Copy it again.",
    Reason.TOO_SHORT: "Too little could be judged to raise an alarm. That takes 7 to 9 s, or 15 s at 1 fps.",
    Reason.JOURNAL: "The journal cannot be written, so new alarms would not survive a restart. Free some disk space.",
    Reason.OUTPUT: "A webhook or the MQTT broker takes no events. The log says which.",
    Reason.INTERNAL: "A part of the service died, and was started again. The log says which.",
    Reason.REDIS: "Redis cannot be used, or has another coordinator, so no worker is heard. The log says why.",
    Reason.EVIDENCE: "Evidence cannot be written, or is over its limit. Free some disk space, or raise the limit.",
}
