"""Fine-tunes a model on a site's gas-free video, with simulated plumes, and compares it with the original."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from plumewatch.evaluation.alarm_figures import Watch
from plumewatch.evaluation.average_precision import Picture
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.device_backend import DeviceBackend
from plumewatch.models.training.batches import Batches, SimulatedClips, loaded
from plumewatch.models.training.fitting import Report, fit
from plumewatch.models.training.machine import Machine
from plumewatch.models.training.recipes import Recipe
from plumewatch.models.training.run import training_shape
from plumewatch.models.training.validation import calibrate, clip_scores, judged_pictures
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.recordings import VIDEO_SUFFIXES, Recording
from plumewatch.simulator.footage import Backdrop, Footage, read_still

_LEAST_S = 60
_HELD_OUT_ONE_IN = 4
# The last part of a shorter video could not raise an alarm.
_SHORTEST_CUT_S = 40
# The rest are drawn scenes, so that the model does not forget what the footage happens to lack.
_SITE_SHARE = 0.6
_BATCH = 4


class Change(NamedTuple):
    """`slack` is how far it may rise or, if negative, fall. Less than that is chance."""

    name: str
    before: float
    after: float
    slack: float

    @property
    def is_worse(self) -> bool:
        return self.after - self.before > self.slack if self.slack >= 0 else self.after - self.before < self.slack


@dataclass(frozen=True)
class Site:
    """`unseen` has each held-out recording with its first held-out frame."""

    learnt: Footage
    held_out: Footage
    unseen: Sequence[tuple[Recording, int]]

    @classmethod
    def read(cls, files: Sequence[Path]) -> "Site":
        """The last quarter of each video is held out. Of short videos, every fourth is held out whole."""
        learnt, held_out, unseen, short = [], [], [], 0
        for path in (path for path in files if path.suffix.lower() in VIDEO_SUFFIXES):
            video, recording = Backdrop.read(path), Recording.of_video(path)
            cut = len(video.frames) - len(video.frames) // _HELD_OUT_ONE_IN
            if video.seconds < _SHORTEST_CUT_S:
                cut, short = len(video.frames) * (short % _HELD_OUT_ONE_IN != 1), short + 1
            if cut:
                learnt.append(Backdrop(video.frames[:cut], video.interval_s))
            if cut < len(video.frames):
                held_out.append(Backdrop(video.frames[cut:], video.interval_s))
                unseen.append((recording, round(cut * video.interval_s * recording.fps)))
        if (seconds := sum(video.seconds for video in learnt + held_out)) < _LEAST_S:
            raise UserError(
                f"The footage has {seconds:.0f} s of video. Give at least {_LEAST_S} s, and better 5 minutes."
            )
        stills = [read_still(path) for path in files if path.suffix.lower() not in VIDEO_SUFFIXES]
        return cls(Footage(learnt, stills, _SITE_SHARE), Footage(held_out, share=1), unseen)


def adapt(
    model: VsfRcnn,
    manifest: Manifest,
    site: Site,
    recipe: Recipe,
    clips: int,
    machine: Machine,
    watch: Watch,
    report: Report,
) -> tuple[Manifest, list[Change]]:
    """Changes `model` in place. `clips` is how many simulated clips each figure rests on."""
    original, whole = copy.deepcopy(model).to(machine.device), (manifest.input_height, manifest.input_width)
    fit(model, recipe, [SimulatedClips(training_shape(manifest), manifest, site.learnt)], machine, report)

    def on_simulated(footage: Footage, stream: int, *models: VsfRcnn) -> list[list[Picture]]:
        batches = Batches((recipe.seed, stream), _BATCH, [SimulatedClips(whole, manifest, footage)])
        pictures: list[list[Picture]] = [[] for _ in models]
        for batch in loaded(batches, range(clips // _BATCH), machine.workers, machine.device):
            for one, judged in zip(models, pictures, strict=True):
                judged += judged_pictures(one, [batch])
        return pictures

    def as_watched(one: VsfRcnn) -> tuple[int, float]:
        backend = DeviceBackend("torch", manifest, one, machine.device)
        watched = [watch(recording, backend, first) for recording, first in site.unseen]
        over = [any(found.score >= manifest.threshold for found in best) for w in watched for best in w.best.values()]
        if not over:
            raise UserError("None of the held-out video could be judged. `plumewatch scan` of the footage says why.")
        return sum(len(w.alarms["normal"]) for w in watched), 100 * sum(over) / len(over)

    calibrate(model, *on_simulated(site.learnt, 3, model))
    alarms, over = zip(as_watched(original), as_watched(model), strict=True)
    here, elsewhere = (
        [clip_scores(pictures, manifest.threshold) for pictures in on_simulated(footage, stream, original, model)]
        for footage, stream in ((site.held_out, 4), (Footage(), 5))
    )

    def percent(name: str, both: list[dict[str, float]], key: str, slack: float) -> Change:
        return Change(name, 100 * both[0].get(key, 0), 100 * both[1].get(key, 0), slack)

    changes = [
        Change("false alarms on the held-out video", alarms[0], alarms[1], 0),
        Change("its clips over the threshold, %", over[0], over[1], 1),
        percent("simulated plumes found in it, %", here, "plumes_over_threshold", -3),
        percent("simulated plumes found in other scenes, %", elsewhere, "plumes_over_threshold", -5),
        percent("gas-free clips of other scenes over the threshold, %", elsewhere, "gas_free_clips_over_threshold", 2),
    ]
    training = manifest.training | asdict(recipe) | {"adapted_to_videos": len(site.learnt.videos)}
    return manifest.model_copy(update={"training": training, "scores": here[1]}), changes
