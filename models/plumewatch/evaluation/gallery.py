"""The worst errors of an evaluation, and their pictures."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from plumewatch.evaluation.results import Result
from plumewatch.evaluation.self_similar import frame_difference
from plumewatch.evaluation.videos import Video
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.detections import Box, Detection, overlap
from plumewatch.runtime.images import CLIP_FRAMES, Image, resized
from plumewatch.runtime.recordings import Recording

_KINDS = ("missed leak", "false alarm", "misplaced alarm", "box off the gas", "gas scored low")
_MOST_OF_A_KIND = 8
_WIDTH = 320

# Gives those of the numbered frames that are undamaged, counted as they were when the recording was watched.
PicturesAt = Callable[[Recording, set[int]], Iterator[tuple[int, Image]]]


@dataclass(frozen=True)
class Mistake:
    kind: str
    split: str
    video: Video
    frame: int
    score: float
    box: Box | None = None

    @property
    def clip_frames(self) -> range:
        return range(self.frame, -1, -max(1, round(self.video.recording.fps / 4)))[:CLIP_FRAMES][::-1]


def illustrations(mistakes: Sequence[Mistake], pictures_at: PicturesAt) -> dict[Mistake, list[str]]:
    """Each frame and its recent change, as JPEG data addresses. A damaged frame has neither."""
    addresses: dict[Mistake, list[str]] = {mistake: [] for mistake in mistakes}
    for video in {mistake.video for mistake in mistakes}:
        own = [mistake for mistake in mistakes if mistake.video is video]
        found = pictures_at(video.recording, {frame for mistake in own for frame in mistake.clip_frames})
        pictures = {frame: resized(grey, _WIDTH, _WIDTH * len(grey) // grey.shape[1]) for frame, grey in found}
        addresses |= {mistake: _pair(mistake, pictures) for mistake in own}
    return addresses


def _pair(mistake: Mistake, pictures: Mapping[int, Image]) -> list[str]:
    if (last := pictures.get(mistake.frame)) is None:
        return []
    clip = [pictures[at] for at in mistake.clip_frames if at in pictures and pictures[at].shape == last.shape]
    change = frame_difference(np.array([clip[0], *clip]))
    return [_address(last), _address(change * (40 / (np.median(change) + 0.1)))]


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
