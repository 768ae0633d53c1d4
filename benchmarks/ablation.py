"""What each way of using time is worth: four models, trained on the same clips, on the fixed set of faint plumes."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from faint_plumes import cases, ours, report
from held_out import split
from torch import nn

from plumewatch.models.fusion import PooledFusion
from plumewatch.models.inputs import ChangePlanes
from plumewatch.models.layers import ConvBlock
from plumewatch.models.presets import COMPACT, compact
from plumewatch.models.training.batches import SimulatedClips
from plumewatch.models.training.fitting import fit
from plumewatch.models.training.machine import Machine
from plumewatch.models.training.recipes import Recipe
from plumewatch.models.training.run import training_shape
from plumewatch.simulator.footage import Footage, footage_files

ONE_SCALE = COMPACT.model_copy(update={"slow_clips": False})
VARIANTS = ("one frame", "frames concatenated", "with the input shift", "with the voxel shift field")


class LastFrame(nn.Module):
    """Its detail, since one frame has no change."""

    def forward(self, clip):
        last = clip[:, -1:]
        detail = last - nn.functional.avg_pool2d(last, 31, 1, 15, count_include_pad=False)
        return torch.cat([torch.asinh(detail / scale) for scale in (1, 4, 16)] + [last / 128 - 1], 1)


class UnshiftedPlanes(ChangePlanes):
    def forward(self, clip):
        return super().forward(clip)[:, [1, 1, 1, 3]].contiguous(memory_format=torch.channels_last)


class Concatenation(PooledFusion):
    def __init__(self, frames):
        super().__init__(32, 64, 64, context=(96, 128))
        self.coarse, self.frames = ConvBlock(64 * frames, 64, 1), frames

    def forward(self, stages, frames):
        return super().forward([stage.repeat_interleave(8 // self.frames, 0) for stage in stages], frames)

    def pooled(self, fine, coarse):
        return fine.mean(1), coarse[:, : self.frames].movedim(1, -2).flatten(-2)


def variant(rank):
    torch.manual_seed(0)
    model = compact()
    model.fusion = Concatenation(8 if rank else 1)
    model.inputs = [LastFrame(), UnshiftedPlanes(), model.inputs, model.inputs][rank]
    if rank < 3:
        model.backbone.stages[1][1].shift = nn.Identity()
    return model


def run_of(model):
    return lambda clips: [output.detach().numpy() for output in model(torch.from_numpy(clips))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training_footage", type=Path)
    parser.add_argument("test_footage", type=Path)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--clips", type=int, default=1560)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    simulated = SimulatedClips(training_shape(ONE_SCALE), ONE_SCALE, Footage.read(split(arguments.training_footage)[0]))
    bank = [simulated(np.random.default_rng([7, number])) for number in range(6 * arguments.steps)]
    detectors = {}
    for rank, name in enumerate(VARIANTS):
        model, sources = variant(rank), [lambda rng: bank[rng.integers(len(bank))]]
        fit(
            model,
            Recipe(arguments.steps, 24, 0.006, showings=3),
            sources,
            Machine(torch.device("cpu"), 0),
            lambda *_: None,
        )
        detectors[name] = ours(ONE_SCALE, run_of(model.frozen()))
        print(f"trained: {name}", flush=True)
    report(detectors, cases(footage_files(arguments.test_footage), arguments.clips, 2027))
