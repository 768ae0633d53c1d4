"""What goes wrong with a camera's picture, and what a day does to it."""

import math

import cv2
import numpy as np

from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.proving.drift import LOOK_S, DriftWatch
from plumewatch.simulator.camera import SensorNoise, quantised
from plumewatch.simulator.randomness import Churn
from plumewatch.simulator.video import Scenario, SimulatedCamera

DAY_S, DAY_SPEED = 86_400, 240


def as_frames(pictures, fps):
    return (Frame(index, index / fps, picture.view) for index, picture in enumerate(pictures))


def _from_then_on(spoil, grain=0):
    """The sensor's `grain` comes after the optics, so it is not blurred or dimmed with the scene."""

    def spoilt(pictures, first):
        rng = np.random.default_rng(0)
        for index, picture in enumerate(pictures):
            if index <= first:
                last = picture
                yield picture
            else:
                noise = grain * rng.standard_normal(picture.shape, np.float32) if grain else 0
                yield quantised(spoil(picture, last).astype(np.float32) + noise)

    return spoilt


def _half_covered(picture, _):
    return np.where(np.arange(picture.shape[1]) < picture.shape[1] // 2, 90, picture)


SPOILERS = {
    "as filmed": lambda pictures, first: pictures,
    "blanked": _from_then_on(lambda picture, _: picture * 0 + 16),
    "frozen": _from_then_on(lambda _, last: last),
    "drowned in noise": _from_then_on(lambda picture, _: picture, 30),
    "defocused": _from_then_on(lambda picture, _: cv2.GaussianBlur(picture, (0, 0), picture.shape[1] / 130), 1),
    "fogged": _from_then_on(lambda picture, _: 0.35 * picture + 0.65 * picture.mean(), 1),
    "knocked": _from_then_on(lambda picture, _: np.roll(picture, picture.shape[1] // 25, 1)),
    "half covered": _from_then_on(_half_covered, 1),
}


def day_and_night(seed, days=2):
    """At `DAY_SPEED` times real time. Contrast is a third at night, and the sun warms some parts more than others.

    On the second day it is weaker, and the camera's gain makes up for half of each loss of contrast.
    """
    rng, camera = np.random.default_rng(seed), SimulatedCamera(Scenario(seed, grain_levels=0.01))
    sunlit = np.tanh(2 * Churn(rng, (240, 320), 50)()) * 25
    noise = SensorNoise(rng, (240, 320), 1.5)
    for index, time_s in enumerate(np.arange(0, days * DAY_S / DAY_SPEED, 0.24)):
        day = time_s * DAY_SPEED / DAY_S
        sun = (0.5 - 0.5 * math.cos(math.tau * day)) * (1 - 0.15 * day)
        contrast, scene = (1 + 2 * sun) / 3, camera(time_s).astype(np.float32) - 128
        picture = 128 + noise(scene * contrast + sunlit * (sun - 0.3), time_s) / math.sqrt(contrast)
        yield Frame(index, time_s, quantised(picture).view)


def drift_warnings(frames, manifest, speed=1, watch=None):
    """For each frame: its time, why it gave no clip, and the drift watch's suspicion and warning."""
    maker, watch, looked_s, states = ClipMaker(manifest), watch or DriftWatch(), -math.inf, []
    for frame in frames:
        if maker.offer(frame) and frame.time_s - looked_s >= 0.9 * LOOK_S:
            watch.look(maker.still, [], 0, (looked_s := frame.time_s) * speed)
        states.append((frame.time_s, maker.trouble, watch.suspicion, watch.warning))
    return states
