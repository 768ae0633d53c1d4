"""How near a plume's estimated source is to the true one, on simulated leaks or on GasVid. --fit gives new weights."""

import argparse
import json
import math
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch

from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.runtime.recordings import Recording
from plumewatch.service import lookout, source
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.playback import played
from plumewatch.simulator.camera import SensorNoise, quantised
from plumewatch.simulator.plume import Leak, Plume
from plumewatch.simulator.randomness import either_sign, log_uniform
from plumewatch.simulator.video import Scenario, SimulatedCamera
from support.videos import through_h264

SIZE, NEAR_PX = (320, 240), 20
loaded = cache(OnnxBackend.load)


def first_alarm(pictures, fps):
    """Its source in pixels, and the box and the stirs that this came from."""
    backend, given = loaded(BUNDLED_MODEL), []
    lookout.source_in = lambda *arguments: given.append(arguments) or source.source_in(*arguments)
    frames = (Frame(index, index / fps, picture.view) for index, picture in enumerate(pictures))
    for _, raised in played(frames, backend, CameraSettings(), AlarmConfig()):
        if raised:
            return np.multiply(raised[0].source, SIZE), *given[0]
    return None


def simulated_leak(seed):
    """Of any length and speed, blowing any way but straight down, at 1 or at 8 frames a second."""
    rng, fps = np.random.default_rng(seed), (1, 8.33)[seed % 2]
    scene = SimulatedCamera(Scenario(seed, grain_levels=0.01, distractors=seed % 3 == 0))
    outlet, heading = rng.uniform(0.3, 0.7, 2) * SIZE, -math.pi / 2 + rng.uniform(-2.2, 2.2)
    plume = Plume(rng, SIZE[::-1], outlet, heading, log_uniform(rng, 40, 200), log_uniform(rng, 1, 6))
    leak = Leak(plume, 128 + either_sign(rng) * rng.uniform(110, 160), log_uniform(rng, 0.06, 1))
    noise = SensorNoise(rng, SIZE[::-1], log_uniform(rng, 0.6, 3))
    pictures = (quantised(noise(leak(scene(t).astype(np.float32), t), t)) for t in np.arange(0, 20, 1 / fps))
    return outlet, first_alarm(through_h264(pictures, fps, 20), fps)


def gasvid_leaks(manifest):
    """From a cold start, 20 s into each rate, as the footage score cuts them."""
    for video in json.loads(manifest.read_text()):
        pictures = list(Recording.of_video(manifest.parent / video["file"]).pictures()) if "leaks" in video else []
        for leak in video.get("leaks", []):
            yield video["outlet"], first_alarm(pictures[leak["frames"][0] + 20 :][:45], video["fps"])


def fitted(leaks):
    """The weights under which places near the true source are the likeliest."""
    cases = []
    for outlet, (_, box, stirs) in leaks:
        places, evidence = map(torch.from_numpy, source.cues(box, stirs))
        distances = (places * torch.tensor(SIZE) - torch.tensor(outlet)).norm(dim=1)
        cases.append((evidence, -((distances / 8) ** 2).clamp(max=10) / 2))
    weights = torch.zeros(len(source.WEIGHTS), dtype=torch.float64, requires_grad=True)
    search = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def misfit():
        search.zero_grad()
        loss = -sum(((evidence @ weights).log_softmax(0) + near).logsumexp(0) for evidence, near in cases) / len(cases)
        (loss := loss + 0.002 * weights.square().sum()).backward()
        return loss

    search.step(misfit)
    return weights.detach().numpy().round(2)


def report(name, errors):
    print(f"{name}: {sum(error <= NEAR_PX for error in errors)} of {len(errors)} within {NEAR_PX} px,", end=" ")
    print(f"median {np.median(errors):.0f} px")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gasvid", type=Path, metavar="MANIFEST")
    parser.add_argument("--fit", action="store_true", help="on two thirds of the leaks, and score the rest")
    parser.add_argument("--leaks", type=int, default=360)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if arguments.gasvid:
        leaks = gasvid_leaks(arguments.gasvid)
        report("GasVid", [math.dist(outlet, alarm[0]) if alarm else math.inf for outlet, alarm in leaks])
        raise SystemExit
    with ProcessPoolExecutor() as pool:
        leaks = list(pool.map(simulated_leak, range(6000, 6000 + arguments.leaks)))
    cut = len(leaks) * 2 // 3
    learnt, scored = ([leak for leak in part if leak[1]] for part in (leaks[:cut], leaks[cut:]))
    print("weights", (weights := fitted(learnt) if arguments.fit else source.WEIGHTS).tolist())
    found = [(outlet, source.source_in(box, stirs, weights)) for outlet, (_, box, stirs) in scored]
    report("simulated", [math.dist(outlet, np.multiply(place, SIZE)) for outlet, place in found])
