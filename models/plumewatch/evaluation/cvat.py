"""A "CVAT for video" export of one task or job: XML with tracks of boxes, and the frames or the video beside it."""

import math
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from plumewatch.evaluation.videos import Video, as_fractions, gas_labels, numbered_frames, refuse_huge_labels
from plumewatch.runtime.detections import Box, area
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.recordings import PICTURE_SUFFIXES, VIDEO_SUFFIXES, Recording, files_in_order

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_MOST_UNZIPPED_BYTES = 50e9


def read_cvat(path: Path, fps: float | None) -> Video:
    if path.suffix.lower() != ".zip":
        return _video(path, path, path.parent, fps)
    unzipped = tempfile.TemporaryDirectory(prefix="plumewatch-dataset-")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_UNZIPPED_BYTES:
                raise UserError(f"{path}: holds over 50 GB. Unzip it yourself, and give the folder.")
            # Errors about its files then name the zip.
            archive.extractall(Path(unzipped.name, path.name))
    except (zipfile.BadZipFile, EOFError) as error:
        raise UserError(f"{path}: is cut off or not a zip file ({error}). Export it again.") from None
    if len(found := list(Path(unzipped.name).rglob("annotations.xml"))) != 1:
        raise UserError(f'{path}: must hold one annotations.xml. Export one task as "CVAT for video".')
    video = _video(found[0], path, path.parent, fps)
    video.keeps = unzipped
    return video


def _video(xml: Path, shown: Path, beside: Path, fps: float | None) -> Video:
    refuse_huge_labels(xml)
    try:
        root = ElementTree.parse(xml).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"{shown}: is cut off or not XML ({error}). Export it again.") from None
    task = next((meta for meta in root.iterfind("meta/*") if meta.tag in ("task", "job")), None)
    if root.tag != "annotations" or task is None or root.find("image") is not None:
        raise UserError(f'{shown}: is not a video export of one task. Export each task as "CVAT for video".')
    source = PureWindowsPath(root.findtext(".//source") or "").name
    own_name = shown.absolute().parent.name if shown.name == "annotations.xml" else shown.stem
    recording, places = _frames(xml, shown, [beside / source, *beside.glob("*")], own_name, source, fps)
    video = Video(task.findtext("name") or own_name, recording, made_from=Path(source).stem or own_name)
    try:
        _add_labels(video, root, task, places, shown)
    except (KeyError, ValueError, OverflowError) as error:
        raise UserError(f"{shown}: a frame number or corner is missing or wrong ({error}). Export it again.") from None
    return video


def _frames(
    xml: Path, shown: Path, candidates: list[Path], own_name: str, source: str, fps: float | None
) -> tuple[Recording, Mapping[int, int]]:
    """The recording, and the place in it of each of CVAT's frame numbers."""
    pictures = files_in_order((xml.parent / "images").rglob("frame_*"), PICTURE_SUFFIXES)
    if numbered := {int(n[1]): path for path in pictures if (n := re.fullmatch(r"frame_([0-9]+)", path.stem))}:
        return numbered_frames(numbered, fps)
    for path in candidates:
        if (path.name == source or path.stem == own_name) and path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
            recording = Recording.of_video(path, fps)
            return recording, {number: number for number in range(recording.length)}
    raise UserError(
        f'{shown}: has no pictures. Export it with "Save images", or put {source or "its video"} beside it.'
    )


def _add_labels(video: Video, root: Element, task: Element, places: Mapping[int, int], shown: Path) -> None:
    first, last = int(task.findtext("start_frame") or 0), int(task.findtext("stop_frame") or max(places))
    step = int((task.findtext("frame_filter") or "1").removeprefix("step="))
    labelled = range(first, last + 1, step)
    if last not in places and not video.recording.is_frames:
        places = {number: number for number in range(video.recording.counted_length())}
    if not labelled or any(number not in places for number in labelled):
        raise UserError(
            f"{shown}: is for frames {first} to {last}, and some are missing: its video has {len(places)}. "
            "Give it its whole video."
        )
    video.gas = {places[number]: [] for number in labelled}
    height, width = next(video.recording.pictures()).shape
    size = (
        float(root.findtext(".//original_size/width") or width),
        float(root.findtext(".//original_size/height") or height),
    )
    names = [name.text or "" for name in task.iterfind("labels/label/name")]
    gas, attributes = (
        gas_labels(names or [track.attrib["label"] for track in root.iter("track")], shown),
        defaultdict(set),
    )
    for shape in (shape for track in root.iter("track") if track.attrib["label"] in gas for shape in track):
        if shape.tag == "attribute" or shape.get("outside") == "1" or int(shape.attrib["frame"]) not in labelled:
            continue
        if area(box := as_fractions(_corners(shape, shown), *size)):
            video.gas[places[int(shape.attrib["frame"])]].append(box)
        for attribute in shape.iter("attribute"):
            attributes[attribute.attrib["name"].strip().lower()].add((attribute.text or "").strip().lower())
    video.tags = {name: values.pop() for name, values in attributes.items() if len(values) == 1 and "" not in values}


def _corners(shape: Element, shown: Path) -> list[float]:
    if shape.tag == "box" and not float(shape.get("rotation", 0)):
        corners = [float(shape.attrib[corner]) for corner in _CORNERS]
    elif shape.tag == "polygon":
        xs, ys = zip(*(map(float, point.split(",")) for point in shape.attrib["points"].split(";")), strict=True)
        corners = [min(xs), min(ys), max(xs), max(ys)]
    else:
        raise UserError(
            f"{shown}: frame {shape.get('frame')} marks gas with a {shape.tag}. Use upright boxes or polygons."
        )
    if not all(map(math.isfinite, corners)):
        raise ValueError(corners)
    return corners


def cvat_xml(video_name: str, boxes: list[Box | None], tags: Mapping[str, str]) -> bytes:
    """Labels for one leak, from its box in pixels in each frame."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    facts = {"name": Path(video_name).stem, "size": len(boxes), "mode": "interpolation", "source": video_name}
    for name, fact in (facts | {"start_frame": 0, "stop_frame": len(boxes) - 1}).items():
        SubElement(task, name).text = str(fact)
    SubElement(SubElement(SubElement(task, "labels"), "label"), "name").text = "gas"
    track, previous = SubElement(root, "track", id="0", label="gas"), None
    for frame, box in enumerate(boxes):
        # A track goes on until a shape says that it is outside.
        if shown := box or previous:
            state = {"frame": str(frame), "keyframe": "1", "occluded": "0", "outside": str(int(box is None))}
            shape = SubElement(track, "box", state | dict(zip(_CORNERS, map(str, shown), strict=True)))
            for name, value in tags.items():
                SubElement(shape, "attribute", name=name).text = value
        previous = box
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
