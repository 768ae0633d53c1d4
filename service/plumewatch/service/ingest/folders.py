"""A folder of one video's frames, as timed grey frames."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.recordings import (
    PICTURE_SUFFIXES,
    VIDEO_SUFFIXES,
    UnreadablePictureError,
    files_in_order,
    places_in_video,
    read_picture,
)
from plumewatch.service.ingest.frames import Frame

log = logging.getLogger(__name__)

_USUAL_SHARE = 0.9


def frame_files(folder: Path) -> list[Path]:
    files, videos = (files_in_order(folder.iterdir(), suffixes) for suffixes in (PICTURE_SUFFIXES, VIDEO_SUFFIXES))
    # A few pictures beside videos are their thumbnails.
    if len(files) <= len(videos):
        raise UserError(f"{folder}: holds no frames, such as PNG or TIFF files. Name videos as in {folder / '*.mp4'}.")
    if len(kinds := sorted({file.suffix.lower() for file in files})) > 1:
        raise UserError(f"{folder}: mixes {' and '.join(kinds)} files. Keep one video's frames in a folder.")
    shapes = {file: re.sub("[0-9]+", "0", file.stem) for file in files}
    ((usual, count),) = Counter(shapes.values()).most_common(1)
    if _USUAL_SHARE * len(files) <= count < len(files):
        stray = next(file for file in files if shapes[file] != usual)
        raise UserError(f"{stray}: is not named like the frames beside it. Keep one video's frames in a folder.")
    return files


def picture_frames(files: list[Path], fps: float) -> Iterator[Frame]:
    """One that cannot be read is a damaged frame, unless none can."""
    scale, unreadable = GreyScale(), list[UnreadablePictureError]()
    for index, (path, place) in enumerate(zip(files, places_in_video(files), strict=True)):
        try:
            grey = scale(read_picture(path)).view
        except UnreadablePictureError as error:
            grey = None
            unreadable.append(error)
        yield Frame(index, place / fps, grey)
    if len(unreadable) == len(files):
        raise unreadable[0]
    if unreadable:
        log.warning("%s", unreadable[0])
