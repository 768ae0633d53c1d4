"""Zoom, the bump test, the coverage map and drift, each against what it claims."""

import argparse
import itertools
import math
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from plumewatch.runtime.detections import overlap
from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.runtime.recordings import Recording
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.ingest.clips import ClipMaker, judged
from plumewatch.service.lookout import Lookout
from plumewatch.service.playback import framing_of, played
from plumewatch.service.proving.bump import Bump, free_place, time_allowed_s
from plumewatch.service.proving.coverage import COLUMNS, LENGTH, ROWS, Survey, cell_centre
from plumewatch.service.proving.trial_gas import TrialGas
from plumewatch.simulator.camera import SensorNoise, quantised
from plumewatch.simulator.plume import Leak, Plume
from plumewatch.simulator.randomness import either_sign, log_uniform
from plumewatch.simulator.video import EXTRAS, Scenario, SimulatedCamera
from support.processes import Service
from support.spoiling import DAY_SPEED, SPOILERS, as_frames, day_and_night, drift_warnings
from support.videos import simulated, through_h264, write_video

loaded = cache(lambda: OnnxBackend.load(BUNDLED_MODEL))
DELAYS, PLAIN, LEAD_S = AlarmConfig(), CameraSettings(), 12
LEVELS = "lowest", "low", "normal", "high", "highest"


def zoom_scene(seed):
    """Whether each sensitivity alarms, without and with zoom. Two scenes in three have a leak of 12 to 36 pixels."""
    rng, shape, fps, leaking = np.random.default_rng(seed), (512, 640), 8.33, seed % 3 > 0
    extras = [name for name in EXTRAS if name not in ("pan", "shake")]
    scene = SimulatedCamera(
        Scenario(seed, 640, 512, distractors=False, extras=(extras[seed % len(extras)],), grain_levels=0.01)
    )
    outlet, length = rng.uniform(0.2, 0.8, 2) * (640, 512), log_uniform(rng, 12, 36)
    plume = Plume(rng, (96, 96), (48, 48), -math.pi / 2 + rng.uniform(-1.4, 1.4), length, rng.uniform(1.5, 4))
    near = np.s_[int(outlet[1]) - 48 : int(outlet[1]) + 48, int(outlet[0]) - 48 : int(outlet[0]) + 48]
    leak = Leak(plume, float(scene(0)[near].mean()) + 70 * either_sign(rng), log_uniform(rng, 0.1, 0.8) * leaking)
    noise = SensorNoise(rng, shape, log_uniform(rng, 0.8, 3))

    def picture(time_s):
        image = scene(time_s).astype(np.float32)
        image[near] = leak(image[near], time_s)
        return quantised(noise(image, time_s))

    centre = outlet + rng.uniform(-10, 10, 2)
    zone = tuple(np.concatenate([centre - 24, centre + 24]) / ((640, 512) * 2))
    settings = {level: CameraSettings(sensitivity=level, zones=[{"equipment": "a", "box": zone}]) for level in LEVELS}
    maker = ClipMaker(loaded().manifest, framing_of(settings["normal"], None))
    lookouts = {
        (zoom, level): Lookout(settings[level], DELAYS, loaded().manifest) for zoom in (False, True) for level in LEVELS
    }
    counts = Counter()
    for frame in as_frames(through_h264(map(picture, np.arange(0, 14, 1 / fps)), fps, rng.uniform(16, 24)), fps):
        if clip := maker.offer(frame):
            found = judged(loaded(), [replace(clip, zooms=()), clip])
            for (zoom, level), lookout in lookouts.items():
                for raised in lookout.update(clip, found[zoom])[0]:
                    counts[zoom, level, leaking and overlap(raised.track.box, zone) > 0] = 1
    return counts


def report_zoom(pool, arguments):
    seeds = range(arguments.seed, arguments.seed + arguments.scenes)
    counts = sum(pool.map(zoom_scene, seeds), Counter())
    print(f"{len(seeds)} scenes, {sum(seed % 3 > 0 for seed in seeds)} leaks")
    for zoom in (False, True):
        each = (f"{level} {counts[zoom, level, True]} found, {counts[zoom, level, False]} false" for level in LEVELS)
        print("with zoom:" if zoom else "whole frame:", "; ".join(each))


def looped(path):
    """Forward and back, for ever, at 10 to 15 frames a second."""
    video = Recording.of_video(path)
    pictures = list(video.pictures(step=(step := math.ceil(video.fps / 15))))
    return lambda: itertools.cycle(pictures + pictures[-2:0:-1]), video.fps / step


def bump_video(path, depth):
    """What the test says of the video, and of the same after it is spoilt."""
    (pictures, fps), results = looped(path), {}
    for name in ("as filmed", "blanked", "frozen", "drowned in noise", "defocused", "fogged"):

        def frames(seconds, name=name):
            return as_frames(
                itertools.islice(SPOILERS[name](pictures(), round(LEAD_S * fps)), round(seconds * fps)), fps
            )

        trouble, suspicion = drift_warnings(frames(LEAD_S + 10), loaded().manifest)[-1][1:3]
        bump = Bump(CameraSettings(bump_depth=depth), free_place(None, []), LEAD_S + 2, None, np.random.default_rng(0))
        if name in ("as filmed", "drowned in noise"):
            bump.run(frames(LEAD_S + 2 + time_allowed_s(DELAYS)), loaded(), DELAYS)
            results[f"{name}: plume found"] = bump.alarm_s is not None
        results[f"{name}: quality good"] = not (trouble or suspicion)
        results[f"{name}: passed"] = not (trouble or suspicion) and (
            name not in ("as filmed", "drowned in noise") or bump.alarm_s is not None
        )
    return results


def report_bump(pool, arguments):
    videos = sorted(arguments.footage.glob("*.mp4"))[:: arguments.every]
    results = list(pool.map(bump_video, videos, itertools.repeat(arguments.depth)))
    for name in results[0]:
        odd = [video.stem for video, one in zip(videos, results, strict=True) if one[name] != name.startswith("as")]
        print(f"{name}: {sum(one[name] for one in results)} of {len(results)}", odd if len(odd) < 6 else "")


def report_served(_pool, arguments):
    """The bump test through the service, with each video as a looping camera, and then what its schedule costs."""
    videos, tests = sorted(arguments.footage.glob("*.mp4"))[:: arguments.every], []
    for first in range(0, len(videos), 8):
        cameras = [{"name": video.stem, "url": video.absolute()} for video in videos[first : first + 8]]
        with tempfile.TemporaryDirectory() as folder, Service(Path(folder), cameras) as service:
            service.http.timeout = 90
            time.sleep(15)
            with ThreadPoolExecutor(8) as threads:
                tests += threads.map(service.post, [f"cameras/{camera['name']}/bump-test" for camera in cameras])
    failed = [(test["camera"], test["detail"]) for test in tests if not test["passed"]]
    print(f"{len(tests) - len(failed)} of {len(tests)} passed", failed)


def report_schedule(_pool, _arguments):
    """Tests and maps are due all the time here, so they take all that they may."""
    with tempfile.TemporaryDirectory() as folder:
        video = write_video(Path(folder, "quiet.mp4"), simulated(Scenario(11), 90, 12.5), 12.5)
        cameras = [{"name": str(number), "url": video} for number in range(8)]
        with Service(Path(folder), cameras, proving={"bump_test_every_s": 5, "coverage_every_s": 5}) as service:
            time.sleep(80)
            live_s, own_s = (
                service.metric("inference_seconds_sum"),
                service.metric("proving_seconds_total", asked="scheduled"),
            )
            dropped = sum(service.metric("clips_dropped_total", camera=camera["name"]) for camera in cameras)
            print(f"{own_s / (own_s + live_s):.1%} of {own_s + live_s:.1f} s of inference; {dropped:.0f} clips dropped")


def coverage_video(path):
    """Maps four places from the first 12 s, and then tries a new plume at each through the whole alarm logic."""
    (pictures, fps), rng = looped(path), np.random.default_rng(list(path.stem.encode()))
    survey, results = Survey(as_frames(itertools.islice(pictures(), round(LEAD_S * fps)), fps), loaded(), PLAIN), []
    for _ in range(4 * bool(survey.windows)):
        place = cell_centre(rng.integers(COLUMNS), rng.integers(ROWS))
        if not (depth := survey.faintest(rng, place)):
            continue
        found = []
        for factor in (2, 0.25):
            gas, later = (
                TrialGas(rng, place, LENGTH, survey.temperatures),
                itertools.islice(pictures(), round(LEAD_S * fps), None),
            )
            seconds = np.arange(0, 20 if factor > 1 else 12, 1 / fps)
            leaking = (
                gas.added(picture, time_s, factor * depth) for picture, time_s in zip(later, seconds, strict=False)
            )
            alarms = (leak for _, raised in played(as_frames(leaking, fps), loaded(), PLAIN, DELAYS) for leak in raised)
            found.append(any(gas.is_in(leak.track.box) for leak in alarms))
        results.append((depth, *found))
    return results


def report_coverage(pool, arguments):
    videos = sorted(arguments.footage.glob("*.mp4"))[:: arguments.every]
    depths, twice, quarter = np.concatenate([one for one in pool.map(coverage_video, videos) if one]).T
    print(f"{len(depths)} of {4 * len(videos)} places have a threshold, median {np.median(depths)};", end=" ")
    print(f"found at twice that: {twice.sum():.0f}; at a quarter: {quarter.sum():.0f}")


def drift_scene(seed):
    """Seconds in warning over two days, and from each fault to its warning."""
    manifest = loaded().manifest
    results = {"day and night": sum(bool(one[3]) for one in drift_warnings(day_and_night(seed), manifest, DAY_SPEED))}
    for name in ("knocked", "defocused", "fogged", "half covered"):
        camera = SimulatedCamera(Scenario(seed))
        pictures = SPOILERS[name]((camera(time_s) for time_s in np.arange(0, 80, 0.24)), 83)
        warned = [
            (time_s, warning or trouble)
            for time_s, trouble, _, warning in drift_warnings(as_frames(pictures, 1 / 0.24), manifest)
            if time_s > 5 and (warning or trouble == "blank")
        ]
        results[name] = (round(warned[0][0] - 20), warned[0][1].value) if warned else None
    return results


def report_drift(pool, arguments):
    for results in pool.map(drift_scene, range(arguments.seed, arguments.seed + arguments.scenes)):
        print(results, flush=True)


if __name__ == "__main__":
    reports = {"zoom": report_zoom, "bump": report_bump, "coverage": report_coverage, "drift": report_drift}
    reports |= {"served": report_served, "schedule": report_schedule}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=reports)
    parser.add_argument("--footage", type=Path, help="gas-free videos, for bump, served and coverage")
    parser.add_argument("--every", type=int, default=1, help="take one video in this many")
    parser.add_argument("--depth", type=float, default=PLAIN.bump_depth)
    parser.add_argument("--scenes", type=int, default=60)
    parser.add_argument("--seed", type=int, default=30_000, help="use another for tuning")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with ProcessPoolExecutor() as pool:
        reports[arguments.part](pool, arguments)
