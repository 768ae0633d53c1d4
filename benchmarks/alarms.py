"""Counts leaks found, repeat alarms and false alarms on simulated H.264 video, for a range of thresholds."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from plumewatch.alarms.tracking import LeakTracker, TrackingRules
from plumewatch.runtime.backend import detect
from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.frames import decoded_frames, open_video
from plumewatch.simulator.radiometry import Band
from plumewatch.simulator.video import Scenario
from support.videos import simulated, write_video

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
OPTICAL_DEPTHS = (0, 0.03, 0.06, 0.15)
SECONDS, FPS = 30, 12.5


def results(video, backend):
    maker = ClipMaker(backend.manifest)
    with open_video(video) as container:
        clips = filter(None, map(maker.offer, decoded_frames(container)))
        return [(clip.time_s, clip.span_s, *detect(backend, [clip.frames])) for clip in clips]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=BUNDLED_MODEL)
    parser.add_argument("--scenes", type=int, default=40)
    arguments = parser.parse_args()
    backend, alarmed, repeats = OnnxBackend.load(arguments.model), Counter(), Counter()
    for seed in range(1000, 1000 + arguments.scenes):
        for depth in OPTICAL_DEPTHS:
            scenario = Scenario(
                seed, band=list(Band)[seed % 2], leak_from_s=0, optical_depth=depth, bright=not seed % 3
            )
            with tempfile.TemporaryDirectory() as folder:
                judged = results(write_video(Path(folder, "a.mp4"), simulated(scenario, SECONDS, FPS), FPS), backend)
            for threshold in THRESHOLDS:
                tracker = LeakTracker(TrackingRules(threshold))
                alarms = sum(len(tracker.update(*result)[0]) for result in judged)
                alarmed[threshold, depth] += alarms > 0
                repeats[threshold] += max(0, alarms - 1) * (depth > 0)
    print(f"Scenes of {arguments.scenes} that alarm, by the leak's optical depth (0 is no gas):")
    for threshold in THRESHOLDS:
        counts = ", ".join(f"{depth}: {alarmed[threshold, depth]}" for depth in OPTICAL_DEPTHS)
        print(f"threshold {threshold}: {counts}; further alarms during a leak: {repeats[threshold]}")
