"""Average precision by the COCO protocol, and its self-similar form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from plumewatch.evaluation.self_similar import frame_difference, is_self_similar
from plumewatch.runtime.detections import Box, Detection, area
from plumewatch.runtime.images import Image

_SIZES = ("small", "medium", "large")


@dataclass(frozen=True)
class Picture:
    """One labelled frame and what was found in it. `alike` has the pairs (found, true) that are self-similar."""

    size: tuple[int, int]
    true: Sequence[Box]
    found: Sequence[Detection]
    alike: Sequence[tuple[int, int]] = field(default=())

    @classmethod
    def compared(cls, size: tuple[int, int], true: Sequence[Box], found: Sequence[Detection], clip: Image) -> Self:
        difference = frame_difference(clip)
        pairs = np.ndindex(len(found), len(true))
        return cls(size, true, found, [(f, t) for f, t in pairs if is_self_similar(difference, found[f].box, true[t])])


@dataclass(frozen=True)
class Precisions:
    """`figures` are percentages, or None where there is no true box. `curve` is at IoU 0.5, for recalls from 0 to 1."""

    figures: dict[str, float | None]
    curve: list[float]


def precisions(pictures: Sequence[Picture], self_similar: bool = False) -> Precisions:
    # Precision by IoU threshold, recall and size of box, with -1 where there is nothing to find.
    table = np.full((10, 101, 4), -1.0)
    if any(picture.true for picture in pictures):
        evaluation = _Evaluation(pictures, self_similar)
        evaluation.evaluate()
        evaluation.accumulate()
        table = evaluation.eval["precision"][:, :, 0, :, -1]
    parts = {"AP": table[..., 0], "AP50": table[0, :, 0], "AP75": table[5, :, 0]}
    parts |= {size: table[..., index] for index, size in enumerate(_SIZES, 1)}
    figures = {name: round(100 * float(part.mean()), 2) if part.min() >= 0 else None for name, part in parts.items()}
    return Precisions(figures, table[0, :, 0].clip(0).round(4).tolist())


class _Evaluation(COCOeval_faster):
    def __init__(self, pictures: Sequence[Picture], self_similar: bool) -> None:
        self._pictures = pictures if self_similar else None
        true = _dataset(pictures, [[Detection(box, 1) for box in picture.true] for picture in pictures])
        found = _dataset(pictures, [picture.found for picture in pictures])
        super().__init__(true, found, "bbox", print_function=lambda *_: None, separate_eval=True)

    def computeIoU(self, image: int, category: int) -> Any:
        """Rows are detections, best first, and columns are true boxes. A self-similar pair matches at any threshold."""
        ious = super().computeIoU(image, category)
        if self._pictures and self._pictures[image].alike:
            picture = self._pictures[image]
            ranks = np.argsort(np.argsort([-found.score for found in picture.found], kind="stable"))
            for found, true in picture.alike:
                ious[ranks[found], true] = 1
        return ious


def _dataset(pictures: Sequence[Picture], boxes: Sequence[Sequence[Detection]]) -> Any:
    annotations: list[dict[str, Any]] = []
    for image, (picture, detections) in enumerate(zip(pictures, boxes, strict=True)):
        for found in detections:
            x1, y1, x2, y2 = np.multiply(found.box, picture.size * 2).tolist()
            place = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": area((x1, y1, x2, y2)), "score": found.score}
            # COCO's matching takes the id 0 to mean no match.
            annotations.append({"id": len(annotations) + 1, "image_id": image, "category_id": 1, "iscrowd": 0, **place})
    images = [{"id": image} for image in range(len(pictures))]
    return COCO(
        {"images": images, "annotations": annotations, "categories": [{"id": 1}]}, print_function=lambda *_: None
    )
