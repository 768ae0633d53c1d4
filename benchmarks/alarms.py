"""False alarms in hours of simulated gas-free scenes, and leaks found, through real H.264, at each sensitivity."""

import argparse
import itertools
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from held_out import split

from plumewatch.evaluation.alarm_figures import alarm_figures, outcome
from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.simulator.footage import read_still
from plumewatch.simulator.radiometry import Band
from plumewatch.simulator.randomness import log_uniform
from plumewatch.simulator.video import EXTRAS, CameraFault, FaultKind, Scenario, SimulatedCamera
from support.videos import through_h264, watch_pictures

FPS, GAS_FREE_S, LEAK_S = 12.5, 120, 20
MOTIONS = ("pan", "shake")
STILL_EXTRAS = [name for name in EXTRAS if name not in MOTIONS]
OPTICAL_DEPTHS = (0.02, 0.04, 0.08, 0.16)


def scene(seed, stills, extras):
    """Drawn or real, in either band, with its own noise."""
    rng = np.random.default_rng([seed, 1])
    background = stills[seed % len(stills)] if stills and seed % 3 == 0 else None
    band, grain = list(Band)[seed % 2], log_uniform(rng, 0.8, 3)
    return Scenario(seed, band=band, distractors=False, background=background, extras=extras, grain_levels=grain)


def gas_free_scene(seed, stills):
    """One distractor in turn, two at random, and a shutter freeze. Every 20th scene has all of them."""
    others = np.random.default_rng([seed, 2]).choice(EXTRAS, 2, replace=False).tolist()
    extras = EXTRAS if seed % 20 == 0 else (EXTRAS[seed % len(EXTRAS)], *others)
    return replace(scene(seed, stills, extras), faults=(CameraFault(FaultKind.SHUTTER, 60, 61),))


def leak_scene(seed, stills, motion):
    extras = (STILL_EXTRAS[seed % len(STILL_EXTRAS)], *[motion] * (motion in MOTIONS))
    depth = OPTICAL_DEPTHS[seed // 2 % len(OPTICAL_DEPTHS)]
    return replace(scene(seed, stills, extras), leak_from_s=0, optical_depth=depth, bright=seed % 5 < 2)


def pictures(scenario, seconds):
    camera, crf = SimulatedCamera(scenario), np.random.default_rng([scenario.seed, 3]).uniform(16, 28)
    return through_h264((camera(index / FPS) for index in range(round(seconds * FPS))), FPS, crf)


def gas_boxes(scenario, seconds):
    camera = SimulatedCamera(scenario)
    boxes = {index: camera.gas_box(index / FPS) for index in range(0, round(seconds * FPS), 6)}
    return {index: [tuple(np.divide(box, (320, 240) * 2))] for index, box in boxes.items() if box}


def outcomes(model, scenario, seconds):
    watched, gas = watch_pictures(pictures(scenario, seconds), FPS, loaded(model)), gas_boxes(scenario, seconds)
    return {level: outcome(watched, level, gas) for level in watched.alarms}


loaded = cache(OnnxBackend.load)


def played(arguments, scenarios, seconds):
    with ProcessPoolExecutor(arguments.processes) as pool:
        results = pool.map(outcomes, itertools.repeat(arguments.model), scenarios, itertools.repeat(seconds))
        return list(zip(scenarios, results, strict=True))


def report_gas_free(results):
    for level in results[0][1]:
        figures = alarm_figures([by_level[level] for _, by_level in results])
        judged = figures["gas_free_hours"] * 3600 / (len(results) * GAS_FREE_S)
        alarmed = {one.seed: one.extras[:3] for one, by_level in results if by_level[level].false}
        print(f"{level}: {figures['false_alarms']} false alarms, {judged:.1%} judged,", end=" ")
        print(
            f"at most {figures['false_alarms_a_day_at_most']} a day", alarmed if len(alarmed) < 12 else "", flush=True
        )


def report_leaks(results):
    for level in results[0][1]:
        groups = defaultdict(list)
        for one, by_level in results:
            motion = next((name for name in one.extras if name in MOTIONS), "fixed")
            for group in [motion, *[one.band.value, f"depth {one.optical_depth}"] * (motion == "fixed")]:
                groups[group].append(by_level[level])
        figures = {group: alarm_figures(some) for group, some in sorted(groups.items())}
        found = ", ".join(f"{group}: {some['found']} of {some['leaks']}" for group, some in figures.items())
        others = {
            name: figures["fixed"][name] for name in ("median_time_to_alarm_s", "repeat_alarms", "misplaced_alarms")
        }
        print(f"{level}: {found}; {others}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=BUNDLED_MODEL)
    parser.add_argument("--footage", type=Path, help="the training footage, whose held-out stills become backgrounds")
    parser.add_argument("--hours", type=float, default=6)
    parser.add_argument("--leaks", type=int, default=64, help="each is filmed fixed, panning and shaking")
    parser.add_argument("--seed", type=int, default=20_000, help="use another for choosing between models")
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    held_out = split(arguments.footage)[1] if arguments.footage else []
    stills = [read_still(path) for path in held_out if path.suffix == ".jpg"]
    if seeds := range(arguments.seed, arguments.seed + round(arguments.hours * 3600 / GAS_FREE_S)):
        report_gas_free(played(arguments, [gas_free_scene(seed, stills) for seed in seeds], GAS_FREE_S))
    if seeds := range(arguments.seed, arguments.seed + arguments.leaks):
        scenarios = [leak_scene(seed, stills, motion) for seed in seeds for motion in ("fixed", *MOTIONS)]
        report_leaks(played(arguments, scenarios, LEAK_S))
