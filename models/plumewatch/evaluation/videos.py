"""A dataset's videos, whatever format their labels came in."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from plumewatch.runtime.detections import Box
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.recordings import USUAL_FPS, Recording

_MOST_LABEL_BYTES = 1e9


@dataclass(eq=False)
class Video:
    """`gas` has each labelled frame's boxes, as fractions, by the frame's place in the recording.

    A video with no labelled frames is gas-free. `keeps` holds on to a temporary folder that the frames are in, and
    `made_from` is the name, without its extension, of the video file that was labelled.
    """

    name: str
    recording: Recording
    gas: dict[int, list[Box]] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    keeps: object = None
    made_from: str = ""


def refuse_huge_labels(path: Path) -> None:
    if path.stat().st_size > _MOST_LABEL_BYTES:
        raise UserError(f"{path}: is over the limit of 1 GB for labels. Split the dataset.")


def as_fractions(xyxy: Iterable[float], width: float, height: float) -> Box:
    x1, y1, x2, y2 = (min(1.0, max(0.0, edge / side)) for edge, side in zip(xyxy, (width, height) * 2, strict=True))
    return x1, y1, x2, y2


def gas_labels(names: Iterable[str], path: Path) -> set[str]:
    """A dataset's only label is gas, whatever it is called."""
    names = set(names)
    gas = names if len(names) < 2 else {name for name in names if re.search("gas|leak|plume", name, re.IGNORECASE)}
    if names and not gas:
        raise UserError(f"{path}: none of the labels {', '.join(sorted(names))} says gas, leak or plume. Rename one.")
    return gas


def numbered_frames(files: Mapping[int, Path], fps: float | None) -> tuple[Recording, dict[int, int]]:
    """Frames that may be every Nth of their video, and the place of each number among them."""
    numbers = sorted(files)
    step = min((later - earlier for earlier, later in itertools.pairwise(numbers)), default=1)
    for earlier, later in itertools.pairwise(numbers):
        if later - earlier > step:
            raise UserError(
                f"{files[earlier]}: the next frame is missing, so a clip would jump. Copy the dataset again."
            )
    recording = Recording.of_frames([files[number] for number in numbers], (fps or USUAL_FPS) / step)
    return recording, {number: place for place, number in enumerate(numbers)}


def refuse_shared_videos(splits: Mapping[str, Iterable[Video]]) -> None:
    """Frames of one video are nearly alike, so a video on both sides would flatter the model."""
    seen: dict[str, tuple[str, Video]] = {}
    for split, videos in splits.items():
        for video in videos:
            other_split, other = seen.setdefault(video.recording.fingerprint, (split, video))
            if other_split != split:
                raise UserError(
                    f"Video {other.name} of {other_split} and video {video.name} of {split} are the same footage. "
                    "Keep it in one split."
                )
