"""The worst errors of an evaluation, and their pictures."""

import base64
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from plumewatch.evaluation.results import Result
from plumewatch.evaluation.self_similar import frame_difference
from plumewatch.evaluation.videos import Video
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.detections import Box, Detection, overlap
from plumewatch.runtime.images import CLIP_FRAMES, Image, resized

_KINDS = ("missed leak", "false alarm", "misplaced alarm", "box off the gas", "gas scored low")
_MOST_OF_A_KIND = 8
_WIDTH = 320


@dataclass(frozen=True)
class Mistake:
    kind: str
    split: str
    video: Video
    frame: int
    score: float
    box: Box | None = None

    def pictures(self) -> list[str]:
        """The frame and its recent change, as JPEG data addresses. Seeking into a damaged video may find none."""
        step = max(1, round(self.video.recording.fps / 4))
        count = min(CLIP_FRAMES, self.frame // step + 1)
        frames = list(itertools.islice(self.video.recording.pictures(self.frame - step * (count - 1), step), count))
        if not frames:
            return []
        clip = np.array([resized(frame, _WIDTH, _WIDTH * len(frame) // frame.shape[1]) for frame in frames])
        change = frame_difference(np.concatenate([clip[:1], clip]))
        return [_address(clip[-1]), _address(change * (40 / (np.median(change) + 0.1)))]


def _address(image: Image) -> str:
    jpeg = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8))[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def worst_mistakes(results: Sequence[Result], sensitivity: Sensitivity, threshold: float) -> list[Mistake]:
    mistakes = [mistake for result in results for mistake in _mistakes(result, sensitivity, threshold)]
    mistakes.sort(key=lambda mistake: mistake.score if mistake.box is None else -mistake.score)
    return [m for kind in _KINDS for m in [mistake for mistake in mistakes if mistake.kind == kind][:_MOST_OF_A_KIND]]


def _mistakes(result: Result, sensitivity: Sensitivity, threshold: float) -> Iterator[Mistake]:
    """Neighbouring frames err alike, so a video gives only its worst frame of each kind."""
    outcome, where = result.outcomes[sensitivity], (result.split, result.video)
    yield from (Mistake("missed leak", *where, frame, 0) for frame in outcome.missed)
    for kind, alarms in (("false alarm", outcome.false), ("misplaced alarm", outcome.misplaced)):
        yield from (Mistake(kind, *where, alarm.frame, alarm.score, alarm.box) for alarm in alarms)

    def touches(found: Detection, true: Box) -> bool:
        return overlap(found.box, true) >= 0.3

    found_in = (
        {judged.frame: judged.picture.found for judged in result.frames} if result.video.gas else result.watched.best
    )
    wrong, faint = [], []
    for frame, detections in found_in.items():
        gas = result.video.gas.get(frame, [])
        wrong += [
            (found.score, frame, found.box) for found in detections if not any(touches(found, true) for true in gas)
        ]
        faint += [
            (max((found.score for found in detections if touches(found, true)), default=0), frame) for true in gas
        ]
    if wrong and not outcome.false and (worst := max(wrong))[0] >= threshold / 2:
        yield Mistake("box off the gas", *where, worst[1], worst[0], worst[2])
    if faint and not outcome.missed and (faintest := min(faint))[0] < threshold:
        yield Mistake("gas scored low", *where, faintest[1], faintest[0])
