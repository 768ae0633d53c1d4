"""The contrast at which a model finds half of a fixed set of simulated plumes, at a fixed rate of false detections.

Backgrounds are real video with no simulated distractors: as filmed, with sensor noise, and with noise and H.264.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime
from held_out import split

from plumewatch.runtime.clips import newest_clip
from plumewatch.runtime.detections import area, distinct_detections, overlap
from plumewatch.runtime.images import resized
from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.runtime.recordings import VIDEO_SUFFIXES, Recording
from plumewatch.simulator.camera import SensorNoise, noise_after_halving, quantised
from plumewatch.simulator.clips import leak_on
from plumewatch.simulator.footage import footage_files
from plumewatch.simulator.randomness import log_uniform
from plumewatch.simulator.stages import Stage, Timing, layered, usual_change, with_fractions
from support.videos import through_h264

SHAPE = (240, 320)
CONTRASTS = 2 ** (np.arange(-7, 6) / 2)
FALSE_SHARES = (0.01, 0.03)
KINDS = ("as filmed", "noisy", "noisy, H.264")


class Case(NamedTuple):
    frames: list
    fps: float
    kind: str
    contrast: float
    box: tuple | None


def cases(files, count, seed, samples=16):
    """Short 8-bit videos, each with its rate, contrast and box in fractions. Every second one is gas-free."""
    recordings = [Recording.of_video(path) for path in files if path.suffix in VIDEO_SUFFIXES]
    videos = [([quantised(resized(p, *SHAPE[::-1])) for p in video.pictures()], video.fps) for video in recordings]
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        frames, fps = videos[rng.integers(len(videos))]
        length = samples * round(0.24 * fps)
        first = rng.integers(len(frames) - length + 1)
        frames, noise = with_fractions(rng, frames[first : first + length]), []
        kind, times = KINDS[index // 2 % len(KINDS)], [(number + 1 - length) / fps for number in range(length)]
        sampled = np.s_[-1 - 7 * round(0.24 * fps) :: round(0.24 * fps)]
        level = usual_change(frames[sampled])
        if kind != "as filmed":
            levels = log_uniform(rng, 1, 4), rng.uniform(0, 2) * (rng.random() < 0.3), 0
            noise, level = [SensorNoise(rng, SHAPE, *levels)], math.hypot(level, noise_after_halving(*levels))
        contrast, box, leaks = 0, None, []
        if index % 2:
            contrast = CONTRASTS[index // 2 // len(KINDS) % len(CONTRASTS)]
            visible = leak_on(rng, Stage(Timing(round(0.24 * fps) / fps), frames[sampled], level), contrast)
            stir = visible.change.std(0)
            x, y, width, height = cv2.boundingRect((stir > 0.15 * stir.max()).astype(np.uint8))
            box, leaks = (x / 160, y / 120, (x + width) / 160, (y + height) / 120), [visible.leak]
        frames = [quantised(layered(frame, leaks + noise, t)) for frame, t in zip(frames, times, strict=True)]
        coded = kind == "noisy, H.264"
        yield Case(list(through_h264(frames, fps, rng.uniform(15, 25))) if coded else frames, fps, kind, contrast, box)


def ours(manifest, run):
    def detector(frames, fps):
        """The newest clip of each kind, as the tracker takes them together."""
        prepared, step = [manifest.prepared(frame) for frame in frames], round(manifest.frame_spacing_s * fps)
        kinds = [manifest, manifest.model_copy(update={"frame_spacing_s": 2 * step / fps})][: 1 + manifest.slow_clips]
        scores, boxes = run(np.array([newest_clip(prepared, kind, fps) for kind in kinds]))
        return distinct_detections(scores.ravel(), boxes.reshape(-1, 4), manifest.size)

    return detector


def baseline(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def detector(frames, fps):
        """Its two newest clips, so that it also has a second's results."""
        step = round(0.2 * fps)
        clips = (np.array([some[-1 - 7 * step :: step]], np.float32) for some in (frames, frames[: -round(fps / 2)]))
        scores, boxes = map(np.concatenate, zip(*(session.run(None, {"clip": clip}) for clip in clips), strict=True))
        best = np.argsort(-scores)[:30]
        return distinct_detections(scores[best], boxes[best], SHAPE[::-1])

    return detector


def on_plume(found, box):
    return box is not None and overlap(found.box, box) >= 0.5 and area(found.box) <= 10 * area(box)


def half_found_at(contrasts, found):
    shares = np.maximum.accumulate([found[contrasts == contrast].mean() for contrast in CONTRASTS])
    return np.exp(np.interp(0.5, shares, np.log(CONTRASTS), right=np.inf))


def report(detectors, cases):
    rows, best, boxes = [], {name: [] for name in detectors}, {name: [] for name in detectors}
    for case in cases:
        rows.append((KINDS.index(case.kind), case.contrast))
        for name, detector in detectors.items():
            found = [(found.score, on_plume(found, case.box)) for found in detector(case.frames, case.fps)]
            best[name].append(max((score for score, right in found if right or not case.box), default=0))
            boxes[name] += [pair for pair in found if pair[0] > 0.05]
    kinds, contrasts = np.array(rows).T
    for name in detectors:
        scores = np.array(best[name])
        for share in FALSE_SHARES:
            threshold = np.quantile(scores[contrasts == 0], 1 - share)
            found = scores > threshold
            each = (
                f"{kind} {half_found_at(contrasts[kinds == k], found[kinds == k]):.2f}" for k, kind in enumerate(KINDS)
            )
            print(
                f"{name}, at {share:.0%} false (score {threshold:.2f}): {found[contrasts > 0].mean():.1%} found, "
                f"half at contrast {half_found_at(contrasts, found):.2f} ({'; '.join(each)})"
            )
        scores, right = np.array(boxes[name]).T
        bins = [np.digitize(scores, [0.2, 0.4, 0.6, 0.8]) == index for index in range(5)]
        shares = (f"{scores[b].mean():.2f}: {right[b].mean():.2f} of {b.sum()}" for b in bins if b.any())
        print(f"{name}, share of boxes that are on gas, by mean score: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="gas-free videos that no model was trained on")
    parser.add_argument("--held-out", action="store_true", help="use only what the bundled model held out of them")
    parser.add_argument("--model", type=Path, action="append")
    parser.add_argument("--baseline", type=Path, help="the baseline's ONNX file")
    parser.add_argument("--clips", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=2027, help="use another for choosing between models")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    backends = {folder.name: OnnxBackend.load(folder) for folder in arguments.model or [BUNDLED_MODEL]}
    detectors = {name: ours(backend.manifest, backend.run) for name, backend in backends.items()}
    if arguments.baseline:
        detectors["baseline"] = baseline(arguments.baseline)
    files = split(arguments.footage)[1] if arguments.held_out else footage_files(arguments.footage)
    report(detectors, cases(files, arguments.clips, arguments.seed))
