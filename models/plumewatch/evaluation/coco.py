"""GOD-Video's COCO layout: one JSON file, and a folder of pictures named `VIDEO_FRAME.png`."""

import itertools
import json
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from plumewatch.evaluation.videos import Video, as_fractions, gas_labels, numbered_frames, refuse_huge_labels
from plumewatch.runtime.detections import area
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.recordings import PICTURE_SUFFIXES, files_in_order

_FRAME_NAME = re.compile(r"(.+)_([0-9]+)")


class _Image(BaseModel):
    id: int
    file_name: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)

    @property
    def name(self) -> str:
        return PureWindowsPath(self.file_name).name


class _Annotation(BaseModel):
    image_id: int
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Category(BaseModel):
    id: int
    name: str


class _Coco(BaseModel):
    images: list[_Image] = Field(min_length=1)
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, fps: float | None) -> list[Video]:
    coco = _parsed(path)
    folder, files = _picture_folder(path, coco.images[0].name), defaultdict[str, dict[int, Path]](dict)
    for file in files_in_order(folder.iterdir(), PICTURE_SUFFIXES):
        if named := _FRAME_NAME.fullmatch(file.stem):
            files[named[1]][int(named[2])] = file
    videos: dict[str, tuple[Video, dict[int, int]]] = {}
    frames = {}
    for image in coco.images:
        if not (named := _FRAME_NAME.fullmatch(Path(image.name).stem)):
            raise UserError(f"{path}: {image.file_name} is not named VIDEO_FRAME, as in 079_00001.png. Rename it.")
        name, number = named[1], int(named[2])
        if number not in files[name]:
            raise UserError(f"{folder / image.name}: missing, though {path.name} lists it. Copy the dataset again.")
        if image.id in frames:
            raise UserError(f"{path}: two images have the id {image.id}. Give each its own.")
        if name not in videos:
            recording, places = numbered_frames(files[name], fps)
            videos[name] = Video(name, recording), places
        video, places = videos[name]
        frames[image.id] = image, video.gas.setdefault(places[number], [])
    if coco.annotations and all(max(annotation.bbox) <= 1 for annotation in coco.annotations):
        raise UserError(f"{path}: every box is within one pixel. Give boxes in pixels, not in fractions.")
    names = {category.id: category.name for category in coco.categories}
    gas = gas_labels(names.values(), path)
    for annotation in coco.annotations:
        if annotation.image_id not in frames:
            raise UserError(f"{path}: a box has the image_id {annotation.image_id}, which no image has. Correct it.")
        if annotation.category_id not in names:
            raise UserError(
                f"{path}: a box has the category_id {annotation.category_id}, which is unknown. Correct it."
            )
        (image, boxes), (x, y, width, height) = frames[annotation.image_id], annotation.bbox
        box = as_fractions((x, y, x + width, y + height), image.width, image.height)
        if names[annotation.category_id] in gas and area(box):
            boxes.append(box)
    return [videos[name][0] for name in sorted(videos)]


def _parsed(path: Path) -> _Coco:
    refuse_huge_labels(path)
    try:
        return _Coco.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the whole file"
        raise UserError(f"{path}: {where}: {problem['msg']}. Give a COCO file of images and boxes.") from None
    except RecursionError:
        raise UserError(f"{path}: is nested too deeply. Give a COCO file of images and boxes.") from None
    except ValueError as error:
        raise UserError(f"{path}: is cut off or not JSON ({error}). Copy it again.") from None


def _picture_folder(path: Path, first_name: str) -> Path:
    """Beside the file, or in a folder next to it or next to its own folder."""
    here = path.absolute().parent
    for folder in itertools.chain([here], sorted(here.glob("*/")), sorted(here.parent.glob("*/"))):
        if (folder / first_name).is_file():
            return folder
    raise UserError(f"{path}: {first_name} is not in its folder, or in one beside it. Put the pictures there.")
