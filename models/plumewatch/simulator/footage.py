"""Real gas-free video and stills, as backgrounds."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.bars import bars_of
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.images import CLIP_FRAMES, Image, averaged
from plumewatch.runtime.recordings import PICTURE_SUFFIXES, VIDEO_SUFFIXES, Recording, files_in_order, read_picture
from plumewatch.simulator.camera import quantised
from plumewatch.simulator.randomness import Shape, chance, log_uniform

_KEPT_FRAMES_A_SECOND = 13
_KEPT_WIDTH = 480
_NOMINAL_WIDTH = 320


@dataclass(frozen=True)
class Backdrop:
    """A gas-free video, thinned to fit in memory."""

    frames: Image
    interval_s: float

    @classmethod
    def read(cls, path: Path) -> Self:
        recording = Recording.of_video(path)
        step = max(1, round(recording.fps / _KEPT_FRAMES_A_SECOND))
        frames, bars = [], None
        for picture in recording.pictures(step=step):
            bars = bars_of(picture) if bars is None else bars
            frames.append(_kept(bars.removed(picture)))
        if len(frames) < CLIP_FRAMES:
            raise UserError(f"{path}: too short for a clip of {CLIP_FRAMES} frames. Replace or remove it.")
        return cls(np.stack(frames), step / recording.fps)

    @property
    def seconds(self) -> float:
        return len(self.frames) * self.interval_s

    @property
    def interest(self) -> float:
        """Long and busy recordings have more to teach."""
        activity = np.abs(np.diff(self.frames[::7, ::4, ::4].astype(np.float32), axis=0)).mean()
        return float(np.sqrt(len(self.frames)) * (0.2 + min(activity, 2.0)))


def footage_files(folder: Path) -> list[Path]:
    if not folder.exists():
        raise UserError(f"{folder}: No such file or folder.")
    files = files_in_order([folder] if folder.is_file() else folder.rglob("*"), VIDEO_SUFFIXES | PICTURE_SUFFIXES)
    if not files:
        raise UserError(f"{folder}: no videos or pictures here. Give a folder of gas-free footage.")
    return files


def read_still(path: Path) -> Image:
    return _kept(GreyScale()(read_picture(path)))


def _kept(image: Image) -> Image:
    scale = min(1.0, _KEPT_WIDTH / image.shape[1])
    return quantised(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


class Footage:
    """`share` is how many of the simulator's scenes are cut from the videos, if there are any."""

    def __init__(self, videos: Sequence[Backdrop] = (), stills: Sequence[Image] = (), share: float = 0.42) -> None:
        self.videos, self.stills, self.share = videos, stills, share * bool(videos)
        interest = np.array([video.interest for video in videos])
        self._odds = interest / interest.sum()

    @classmethod
    def read(cls, files: Sequence[Path]) -> Self:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            videos = pool.map(Backdrop.read, [path for path in files if path.suffix.lower() not in PICTURE_SUFFIXES])
            stills = pool.map(read_still, [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES])
            return cls(list(videos), list(stills))

    def still(self, rng: Generator, shape: Shape) -> Image:
        return _random_window(rng, [self.stills[int(rng.integers(len(self.stills)))][None]], shape)[0]

    def clip(self, rng: Generator, shape: Shape, spacing_s: float, exposure_s: float = 0) -> list[Image]:
        video = self.videos[rng.choice(len(self.videos), p=self._odds)]
        count = len(video.frames)
        stride = int(np.clip(round(spacing_s / video.interval_s), 1, (count - 1) // (CLIP_FRAMES - 1)))
        starts = count - stride * (CLIP_FRAMES - 1)
        exposed = int(np.clip(round(exposure_s / video.interval_s), 1, min(stride, starts)))
        first = int(rng.integers(starts - exposed + 1))
        frames = [video.frames[start : start + exposed] for start in range(first, count, stride)[:CLIP_FRAMES]]
        return _random_window(rng, frames[::-1] if chance(rng, 0.5) else frames, shape)


def _random_window(rng: Generator, exposures: list[Image], shape: Shape) -> list[Image]:
    """Half the windows are at the scale that the detector meets; the rest are nearer or further."""
    height, width = exposures[0].shape[1:]
    scale = width / _NOMINAL_WIDTH * (1 if chance(rng, 0.5) else log_uniform(rng, 0.45, 1.3))
    rows, columns = min(height, round(shape[0] * scale)), min(width, round(shape[1] * scale))
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    windows = (averaged(list(frames[:, top : top + rows, left : left + columns])) for frames in exposures)
    return [cv2.resize(window.astype(np.float32), shape[::-1]) for window in windows]
