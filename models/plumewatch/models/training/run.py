"""One run of `train`: from footage and datasets to a calibrated, scored model folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path

import torch

from plumewatch.evaluation.videos import Video, refuse_shared_videos
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.folder import load_model, save_model
from plumewatch.models.presets import COMPACT, PAPER, PRESETS
from plumewatch.models.training.batches import Batches, ClipSource, SimulatedClips, loaded
from plumewatch.models.training.checkpoints import Checkpoint
from plumewatch.models.training.fitting import Report, fit
from plumewatch.models.training.labelled import LabelledClips
from plumewatch.models.training.machine import Machine
from plumewatch.models.training.recipes import Recipe
from plumewatch.models.training.validation import calibrate, clip_scores, judged_pictures
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import WEIGHTS_FILE, Manifest
from plumewatch.runtime.recordings import VIDEO_SUFFIXES, Recording
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.randomness import Shape

_VALIDATION_BATCH = 4
# A light model learns from windows of the picture, which cost less and teach as much.
_WINDOW_SHARE = 0.8


@dataclass(frozen=True)
class Material:
    """Gas-free footage and labelled videos, and the patterns that their names were held out by."""

    files: Sequence[Path] = ()
    videos: Sequence[Video] = ()
    patterns: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [path.name for path in self.files] + [video.name for video in self.videos]

    def named(self, patterns: Sequence[str], wanted: bool) -> "Material":
        def chosen(name: str) -> bool:
            return any(fnmatch(name, pattern) for pattern in patterns) == wanted

        return Material([path for path in self.files if chosen(path.name)], [v for v in self.videos if chosen(v.name)])

    def every_video(self) -> list[Video]:
        filmed = [path for path in self.files if path.suffix.lower() in VIDEO_SUFFIXES]
        return [*self.videos, *(Video(path.name, Recording.of_video(path)) for path in filmed)]


def split(given: Material, hold_out: Sequence[str], validation: Sequence[Video]) -> tuple[Material, Material]:
    """What to learn from, and what to score on."""
    for pattern in hold_out:
        if not given.named([pattern], True).names:
            raise UserError(f"--hold-out {pattern}: no file or video has such a name. Correct or remove it.")
    used, held_out = given.named(hold_out, False), given.named(hold_out, True)
    if given.videos and not used.videos:
        raise UserError("--hold-out leaves no labelled video to learn from. Narrow it.")
    if given.files and not used.files:
        raise UserError("--hold-out leaves no footage to learn from. Narrow it.")
    held_out = Material(held_out.files, [*held_out.videos, *validation], hold_out)
    refuse_shared_videos({"the training data": used.every_video(), "the validation data": held_out.every_video()})
    return used, held_out


def continued(folder: Path) -> tuple[VsfRcnn, Manifest]:
    """A model to train further. Its manifest keeps its settings, and says where the weights came from."""
    model, manifest = load_model(folder)
    origin = {"started_from": manifest.training | {"weights_sha256": manifest.sha256[WEIGHTS_FILE]}}
    return model, manifest.model_copy(update={"training": origin, "scores": {}, "sha256": {}})


def new_model(preset: str, imagenet: str, seed: int) -> tuple[VsfRcnn, Manifest]:
    torch.manual_seed(seed)
    manifest = PAPER if preset == "paper" else COMPACT
    model = PRESETS[preset](manifest)
    if preset == "paper":
        from plumewatch.models.training.imagenet import start_from_imagenet

        start_from_imagenet(model, imagenet)
        manifest = manifest.model_copy(update={"training": {"started_from": Path(imagenet).name}})
    return model, manifest


def training_shape(manifest: Manifest) -> Shape:
    share = 1 if manifest.is_heavy else _WINDOW_SHARE
    return round(manifest.input_height * share), round(manifest.input_width * share)


def train(
    model: VsfRcnn,
    manifest: Manifest,
    recipe: Recipe,
    materials: tuple[Material, Material],
    validation_clips: int,
    out: Path,
    machine: Machine,
    report: Report,
) -> Manifest | None:
    """Write a model into `out`, going on from the checkpoint there if there is one. Only the first process writes."""
    used, held_out = materials
    checkpoint = Checkpoint(out, repr((recipe, manifest, used.names)))
    checkpoint.restored()
    shape, whole = training_shape(manifest), (manifest.input_height, manifest.input_width)
    footage, sources = Footage.read(used.files), list[ClipSource]()
    if used.videos:
        sources += [LabelledClips(used.videos, shape, manifest, augment=True)] * (3 if manifest.is_heavy else 1)
    # The published recipe has labelled clips alone.
    if used.files or not (used.videos and manifest.is_heavy):
        sources.append(SimulatedClips(shape, manifest, footage))
    unseen: ClipSource = SimulatedClips(whole, manifest, Footage.read(held_out.files))
    unseen = LabelledClips(held_out.videos, whole, manifest, augment=False) if held_out.videos else unseen

    fit(model, recipe, sources, machine, report, checkpoint)
    if machine.rank:
        return None
    scores = calibrated_scores(model, manifest, unseen, validation_clips, recipe.seed, machine)
    training = manifest.training | asdict(recipe) | {
        "hold_out": list(held_out.patterns),
        "videos": len(footage.videos),
        "stills": len(footage.stills),
        "labelled_videos": len(used.videos),
        "scored_on": f"{validation_clips} {'labelled' if held_out.videos else 'simulated'} clips",
        "device": machine.device.type,
        "processes": machine.processes,
        "precision": "bfloat16" if machine.half_precision else "float32",
    }  # fmt: skip
    manifest = manifest.model_copy(update={"training": training, "scores": scores})
    save_model(model, manifest, out)
    return manifest


def calibrated_scores(
    model: VsfRcnn, manifest: Manifest, source: ClipSource, clips: int, seed: int, machine: Machine
) -> dict[str, float]:
    """Calibrate on some clips, and score on as many others."""
    count, batches = clips // _VALIDATION_BATCH, Batches((seed, 1), _VALIDATION_BATCH, [source])
    calibrate(model, judged_pictures(model, loaded(batches, range(count), machine.workers, machine.device)))
    others = loaded(batches, range(count, 2 * count), machine.workers, machine.device)
    return clip_scores(judged_pictures(model, others), manifest.threshold)
