"""Tells what kind of dataset a path is, and reads it."""

from collections.abc import Iterable
from pathlib import Path

from plumewatch.evaluation.coco import read_coco
from plumewatch.evaluation.cvat import read_cvat
from plumewatch.evaluation.videos import Video
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.frame_folders import frame_files
from plumewatch.runtime.recordings import PICTURE_SUFFIXES, VIDEO_SUFFIXES, Recording, files_in_order

_CVAT_SUFFIXES = {".xml", ".zip"}


def read_dataset(path: Path, fps: float | None = None) -> list[Video]:
    """A COCO file, a CVAT export, a gas-free video, or a folder of the last two."""
    if not path.exists():
        raise UserError(f"{path}: No such file or folder.")
    if path.is_dir():
        return _folder(path, fps)
    if path.suffix.lower() == ".json":
        return read_coco(path, fps)
    if path.suffix.lower() in _CVAT_SUFFIXES:
        return [read_cvat(path, fps)]
    labels = [other for other in files_in_order(path.parent.iterdir(), _CVAT_SUFFIXES) if other.stem == path.stem]
    return [read_cvat(labels[0], fps) if labels else Video(path.stem, Recording.of_video(path, fps))]


def read_labelled(paths: Iterable[Path], fps: float | None) -> list[Video]:
    videos = [video for path in paths for video in read_dataset(path, fps)]
    if unlabelled := [video.name for video in videos if not video.gas]:
        raise UserError(f"Video {unlabelled[0]} has no labels. Add them or, if it is gas-free, give it with --footage.")
    return videos


def _folder(folder: Path, fps: float | None) -> list[Video]:
    inside = list(folder.rglob("*"))
    videos = [read_cvat(path, fps) for path in files_in_order(inside, _CVAT_SUFFIXES)]
    # An export with its own frames may still stand beside its video, which is not gas-free.
    labelled = {video.recording.source for video in videos}
    framed = {video.made_from for video in videos if video.recording.is_frames}
    for path in files_in_order(inside, VIDEO_SUFFIXES):
        if path not in labelled and path.stem not in framed:
            videos.append(Video(path.stem, Recording.of_video(path, fps)))
    if videos:
        return videos
    if listings := files_in_order(inside, {".json"}):
        raise UserError(f"{folder}: name the COCO file itself, such as {listings[0]}.")
    if files_in_order(folder.iterdir(), PICTURE_SUFFIXES):
        return [Video(folder.absolute().name, Recording.of_frames(frame_files(folder), fps))]
    raise UserError(f"{folder}: holds no videos, frames or CVAT exports. Give a dataset.")
