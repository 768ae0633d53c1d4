"""From a take of a camera's tape to snapshots and clips that a browser can play."""

import statistics
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import CLIP_FRAMES, Image, averaged, resized
from plumewatch.runtime.steadying import camera_motion, steadied
from plumewatch.service.drawing import annotated, as_jpeg, no_wider_than
from plumewatch.service.enhancement import enhanced
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.tape import KEPT_S, Take
from plumewatch.service.video_writer import video_writer

BEFORE_S = AFTER_S = 10.0
_WIDEST, _FASTEST_FPS = 1280, 30
_SAMPLE_SIZE, _SAMPLE_S = (160, 120), 0.16
_GAP_S = 2.5
_MARK_EARLY_S = 0.2  # So that a clip paused at its alarm shows the box.


class Extent(NamedTuple):
    """A clip's length, and where its alarm is in it, in seconds."""

    seconds: float
    alarm_at_s: float


class _Enhancer:
    """Gives an enhanced picture now and then, each from the average of the frames since the one before."""

    def __init__(self) -> None:
        self._exposure: list[Image] = []
        self._samples: deque[Image] = deque(maxlen=2 * CLIP_FRAMES)
        self._motions: deque[Image] = deque(maxlen=2 * CLIP_FRAMES - 1)
        self._sampled_s = float("-inf")

    def offer(self, picture: Image, time_s: float) -> Image | None:
        self._exposure.append(resized(picture, *_SAMPLE_SIZE))
        if time_s - self._sampled_s < _SAMPLE_S - 0.01:
            return None
        sample, self._exposure, self._sampled_s = averaged(self._exposure), [], time_s
        if self._samples:
            self._motions.append(camera_motion(self._samples[-1], sample))
        self._samples.append(sample)
        return enhanced(picture, steadied(list(self._samples), list(self._motions)))


def render(
    take: Take, alarm_s: float, region: Box | None, folder: Path, give_way: Callable[[], object] = bool
) -> Extent | None:
    """Writes `plain` and `enhanced`, each as .jpg and .mp4. The plain clip has no marks, so that it can be trained on.

    None means that the camera sent nothing in that time. `give_way` is called for each picture, and may raise.
    """
    boxes, fps = [region] if region else [], _rate(take)
    enhanced_fps = min(fps, 2 / _SAMPLE_S)
    start_s, written, snapshots = alarm_s - BEFORE_S, 0, None
    with ExitStack() as writers:
        for time_s, plain, gas in _pictures(take.frames(alarm_s - KEPT_S), fps):
            give_way()
            if time_s < alarm_s - BEFORE_S:
                continue
            if snapshots is None:
                start_s = time_s
                write_plain = writers.enter_context(video_writer(folder / "plain.mp4", fps))
                write_enhanced = writers.enter_context(video_writer(folder / "enhanced.mp4", enhanced_fps))
                shown, last, last_s = 0, plain, time_s
            if snapshots is None or time_s <= alarm_s:
                snapshots = plain, gas
            missing = annotated(last * 0, [], caption="NO VIDEO") if time_s - last_s > _GAP_S else None
            while written < round((time_s - start_s) * fps):
                write_plain(last if missing is None else missing)
                written += 1
            write_plain(plain)
            written, last, last_s = written + 1, plain, time_s
            marks = boxes if time_s >= alarm_s - _MARK_EARLY_S else []
            while shown < written / fps * enhanced_fps:
                write_enhanced(annotated(gas, [], marks) if missing is None else missing)
                shown += 1
    if snapshots is None:
        return None
    for name, picture in zip(("plain", "enhanced"), snapshots, strict=True):
        (folder / f"{name}.jpg").write_bytes(as_jpeg(annotated(picture, [], boxes)))
    return Extent(round(written / fps, 2), round(alarm_s - start_s, 2))


def _rate(take: Take) -> float:
    intervals = [later - earlier for (earlier, _), (later, _) in pairwise(take.pieces[:]) if later > earlier]
    return min(_FASTEST_FPS, max(0.5, round(1 / statistics.median(intervals or [1]), 1)))


def _pictures(frames: Iterator[Frame], fps: float) -> Iterator[tuple[float, Image, Image]]:
    """Each time with its plain and its enhanced picture, all of one size, at about `fps` at most."""
    enhancer, size, gas, due_s = _Enhancer(), None, None, float("-inf")
    for frame in frames:
        if frame.grey is None or frame.time_s < due_s - 0.5 / fps:
            continue
        due_s = max(due_s, frame.time_s - 0.5 / fps) + 1 / fps
        picture = no_wider_than(frame.grey(), _WIDEST)
        size = size or picture.shape[::-1]
        picture = picture if picture.shape[::-1] == size else no_wider_than(resized(picture, *size), _WIDEST)
        newer = enhancer.offer(picture, frame.time_s)
        gas = gas if newer is None else newer
        assert gas is not None
        yield frame.time_s, picture, gas
