"""Conditions of each video, such as weather or time of day, from a spreadsheet."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path

from plumewatch.evaluation.videos import Video
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.recordings import VIDEO_SUFFIXES


def add_tags(path: Path, videos: Sequence[Video]) -> list[Video]:
    """The column `video` has the names. Every other column is a tag. Returns the videos that have no row."""
    tags: dict[str, dict[str, str]] = {}
    # A title may stand above the header.
    header, *rows = list(itertools.dropwhile(lambda row: "video" not in row, _rows(path))) or [[]]
    if header.count("video") != 1 or len(set(filter(None, header))) < len(list(filter(None, header))):
        raise UserError(f"{path}: the header must name one column `video`, and each other column once.")
    for row in rows:
        if any(row[len(header) :]):
            raise UserError(f"{path}: the row of {row[0]} has more cells than the header. Quote cells with commas.")
        cells = {tag: value for tag, value in zip(header, row, strict=False) if tag and value}
        name = _plain(cells.pop("video", ""))
        if tags.setdefault(name, cells) != cells:
            raise UserError(f"{path}: video {name} has two rows that differ. Keep one.")
    if not any(_plain(video.name) in tags for video in videos):
        raise UserError(f"{path}: names none of the videos, such as {videos[0].name}. Correct the column `video`.")
    for video in videos:
        video.tags |= tags.get(_plain(video.name), {})
    return [video for video in videos if _plain(video.name) not in tags]


def _rows(path: Path) -> list[list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.count), skipinitialspace=True, strict=True)
        return [cells for row in rows if any(cells := [cell.strip().lower() for cell in row])]
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Give a CSV file.") from None
    except (UnicodeError, csv.Error) as error:
        raise UserError(f'{path}: is not CSV in UTF-8 ({error}). Save it as "CSV UTF-8".') from None


def _plain(name: str) -> str:
    """Spreadsheets drop the zeros of 079, and people add .mp4."""
    name = name.strip().lower()
    name = Path(name).stem if Path(name).suffix in VIDEO_SUFFIXES else name
    return str(int(name)) if name.isdecimal() else name
