"""How often a scene gives the same alarms in other palettes, depths, sizes and frame rates."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import cv2

from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.service.scan import scan_video
from plumewatch.simulator.video import Scenario
from support.renderings import RENDERINGS
from support.videos import encode, simulated, watch_pictures

SECONDS, FPS = 14, 12.5


def alarm_times(scenario, backend):
    pictures = list(simulated(scenario, SECONDS, FPS))
    for name, (render, codec, pix_fmt, options) in RENDERINGS.items():
        with tempfile.TemporaryDirectory() as folder:
            video = encode(Path(folder, "a.mkv"), map(render, pictures), codec, pix_fmt, FPS, options)
            yield name, [alarm.raised_s for alarm in scan_video(video, backend).alarms]
    for fps in (9, 30, 60):
        alarms = watch_pictures(simulated(scenario, SECONDS, fps), fps, backend).alarms["normal"]
        yield f"{fps} fps", [alarm.frame / fps for alarm in alarms]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=12)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    backend, same, alarmed, apart_s = OnnxBackend.load(BUNDLED_MODEL), Counter(), 0, []
    for seed in range(30_000, 30_000 + arguments.scenes):
        times = dict(alarm_times(Scenario(seed, leak_from_s=-1, optical_depth=(0, 0.1, 0.2, 0.6)[seed % 4]), backend))
        alarmed += bool(times["plain"])
        for name, raised in times.items():
            same[name] += len(raised) == len(times["plain"])
            apart_s += [abs(a - b) for a, b in zip(raised, times["plain"], strict=False)]
    print(f"{alarmed} of {arguments.scenes} plain scenes alarm. As many alarms: {dict(same)}")
    print(f"{sum(one <= 1 for one in apart_s)} of {len(apart_s)} are within 1 s, and all within {max(apart_s):.1f} s")
