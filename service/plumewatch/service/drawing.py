"""Draws results on a picture, for the console, evidence and annotated video."""

import base64
from collections.abc import Iterable

import cv2
import numpy as np

from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.runtime.images import Image, resized

_AMBER, _RED, _WHITE, _BLACK = (0, 190, 255), (40, 40, 230), (255, 255, 255), (0, 0, 0)


def no_wider_than(grey: Image, width: int = 640) -> Image:
    """In 8 bits."""
    if grey.shape[1] > width:
        grey = resized(grey, width, width * grey.shape[0] // grey.shape[1])
    return grey if grey.dtype == np.uint8 else grey.clip(0, 255).round().astype(np.uint8)


def as_jpeg(picture: Image) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def as_png(grey: Image) -> bytes:
    return cv2.imencode(".png", grey)[1].tobytes()


def from_png(png: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE))


def as_data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def annotated(
    grey: Image, detections: Iterable[Detection], alarms: Iterable[Box] = (), caption: str = "", word: str = "LEAK"
) -> Image:
    """A BGR picture with detections in amber and standing alarms in red."""
    picture = cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    height, width = grey.shape
    scale = max(1, width // 320)

    def label(text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45 * scale, colour, scale, cv2.LINE_AA)

    marks = [(found.box, f"{found.score:.2f}", _AMBER, False) for found in detections]
    for box, text, colour, is_alarm in [*marks, *((box, word, _RED, True) for box in alarms)]:
        x1, y1, x2, y2 = map(int, in_pixels(box, (width, height)))
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour, scale * (1 + is_alarm))
        baseline = y2 - 3 if is_alarm else y1 + 12 * scale
        cv2.rectangle(picture, (x1, baseline - 12 * scale), (x1 + 40 * scale, baseline + 3), colour, cv2.FILLED)
        label(text, x1 + 3, baseline, _WHITE if is_alarm else _BLACK)
    if caption:
        picture[-18 * scale :] = 0
        label(caption, 4, height - 5 * scale, _WHITE)
    return picture
