"""A folder of one video's frames: which files they are, and where in the video each stands."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median_low

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.recordings import PICTURE_SUFFIXES, VIDEO_SUFFIXES, files_in_order

_USUAL_SHARE = 0.9
# A time of day, perhaps after a date, jumps at each minute. A small count with leading zeros only looks like one.
_CLOCK, _SMALLEST_CLOCK = re.compile(r"([0-9]{8})?([01][0-9]|2[0-3])[0-5][0-9][0-5][0-9][0-9]*"), 10_000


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


def places_in_video(files: Sequence[Path]) -> list[int]:
    """Where names end in a count of frames, its gaps are frames that are missing. It may count in steps."""
    numbers = [found[1] for file in files if (found := re.search(r"([0-9]+)[^0-9]*$", file.stem))]
    steps = [int(later) - int(earlier) for earlier, later in pairwise(numbers)]
    counts = len(numbers) == len(files) and min(steps, default=0) > 0
    if not counts or (int(numbers[0]) >= _SMALLEST_CLOCK and all(map(_CLOCK.fullmatch, numbers))):
        return list(range(len(files)))
    usual = median_low(steps)
    return list(accumulate((max(1, round(step / usual)) for step in steps), initial=0))
