"""Real gas-free video and stills, as backgrounds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.simulator.randomness import Shape, chance, log_uniform

_VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm", ".wmv"}
_STILL_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}
_KEPT_FRAMES_A_SECOND = 8
_KEPT_WIDTH = 640
_NOMINAL_WIDTH = 320


@dataclass(frozen=True)
class Recording:
    frames: Image
    interval_s: float

    @property
    def interest(self) -> float:
        """Long and busy recordings have more to teach."""
        activity = np.abs(np.diff(self.frames[::4, ::4, ::4].astype(np.float32), axis=0)).mean()
        return float(np.sqrt(len(self.frames)) * (0.2 + min(activity, 2.0)))


def footage_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in _VIDEO_SUFFIXES | _STILL_SUFFIXES)
    if not files:
        raise UserError(f"{folder}: no videos or pictures here. Give a folder of gas-free footage.")
    return files


def read_still(path: Path) -> Image:
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise UserError(f"{path}: cannot be read as a picture. Replace or remove it.")
    return _within_kept_width(image)


def read_recording(path: Path) -> Recording:
    # OpenCV reads these, so that training runs on GPU machines that have no PyAV.
    capture = cv2.VideoCapture(str(path))
    fps = capture.get(cv2.CAP_PROP_FPS)
    stride, frames, index = max(1, round(fps / _KEPT_FRAMES_A_SECOND)), [], 0
    while capture.grab():
        if index % stride == 0:
            frames.append(_within_kept_width(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2GRAY)))
        index += 1
    if len(frames) < CLIP_FRAMES:
        raise UserError(f"{path}: not a video, or too short for a clip of {CLIP_FRAMES} frames. Replace or remove it.")
    return Recording(np.stack(frames), stride / fps)


def _within_kept_width(image: Image) -> Image:
    scale = min(1.0, _KEPT_WIDTH / image.shape[1])
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


class Footage:
    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.recordings: list[Recording] = []
        self.stills: list[Image] = []
        for path in files:
            if path.suffix.lower() in _STILL_SUFFIXES:
                self.stills.append(read_still(path))
            else:
                self.recordings.append(read_recording(path))
        interest = np.array([recording.interest for recording in self.recordings])
        self._shares = interest / interest.sum()

    def still(self, rng: Generator, shape: Shape) -> Image:
        return _random_window(rng, self.stills[rng.integers(len(self.stills))][None], shape)[0]

    def clip(self, rng: Generator, shape: Shape, spacing_s: float) -> list[Image]:
        recording = self.recordings[rng.choice(len(self.recordings), p=self._shares)]
        count = len(recording.frames)
        stride = int(np.clip(round(spacing_s / recording.interval_s), 1, (count - 1) // (CLIP_FRAMES - 1)))
        first = rng.integers(count - stride * (CLIP_FRAMES - 1))
        frames = recording.frames[first::stride][:CLIP_FRAMES]
        return _random_window(rng, frames[::-1] if chance(rng, 0.5) else frames, shape)


def _random_window(rng: Generator, frames: Image, shape: Shape) -> list[Image]:
    """Half the windows are at the scale that the detector meets; the rest are nearer or further."""
    height, width = frames.shape[1:]
    scale = width / _NOMINAL_WIDTH * (1 if chance(rng, 0.5) else log_uniform(rng, 0.45, 1.3))
    rows, columns = min(height, round(shape[0] * scale)), min(width, round(shape[1] * scale))
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    windows = frames[:, top : top + rows, left : left + columns]
    return [cv2.resize(window.astype(np.float32), shape[::-1]) for window in windows]
