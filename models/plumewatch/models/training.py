"""Train the compact detector on simulated plumes over simulated and real gas-free backgrounds."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path

import torch

from plumewatch.models.batches import SHOWINGS, SimulatedBatches, training_batches
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.folder import save_model
from plumewatch.models.layers import channels_last
from plumewatch.models.losses import detection_loss
from plumewatch.models.optimiser import Optimiser
from plumewatch.models.presets import COMPACT, compact
from plumewatch.models.validation import clip_scores
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import Manifest
from plumewatch.simulator.footage import Footage, footage_files

CHECKPOINT_FILE = "checkpoint.pt"
_TRAINING_SHAPE = (96, 128)
_CHECKPOINT_STEPS = 200
_VALIDATION_BATCH = 20


@dataclass(frozen=True)
class Recipe:
    """Everything that decides the weights, apart from the footage."""

    steps: int
    seed: int = 0
    batch: int = 24
    rate: float = 0.006
    hold_out: tuple[str, ...] = ()
    validation_clips: int = 2000


def train(
    recipe: Recipe,
    footage_folder: Path | None,
    out: Path,
    device_name: str,
    workers: int | None,
    report: Callable[[int, float], None],
) -> Manifest:
    """Write a model into `out`, going on from the checkpoint there if there is one. `report` gets each step's loss."""
    device, cores = _device(device_name), os.cpu_count() or 1
    if workers is None:
        workers = cores - 1 if device.type == "cuda" else (cores + 2) // 4
    torch.set_num_threads(max(1, cores - workers))
    used, held_out = _split(footage_files(footage_folder) if footage_folder else [], recipe.hold_out)
    torch.manual_seed(recipe.seed)
    model = compact().to(device)
    channels_last(model)
    optimiser = Optimiser(model, recipe.rate, recipe.steps)
    checkpoint = _Checkpoint(out / CHECKPOINT_FILE, repr((recipe, [path.name for path in used])), model, optimiser)
    steps = range(checkpoint.restore(), recipe.steps)

    spacing_s = COMPACT.frame_spacing_s
    source = SimulatedBatches((recipe.seed, 0), recipe.batch // SHOWINGS, _TRAINING_SHAPE, spacing_s, Footage(used))
    half_precision = _has_fast_bfloat16(device)
    for step, batch in enumerate(training_batches(source, steps, workers, device), steps.start):
        loss = detection_loss(model, batch, half_precision)
        optimiser.learn(loss, step)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
            checkpoint.save(step + 1)
        report(step + 1, loss.item())

    shape = (COMPACT.input_height, COMPACT.input_width)
    unseen = SimulatedBatches((recipe.seed, 1), _VALIDATION_BATCH, shape, spacing_s, Footage(held_out))
    batches = (unseen[index].to(device) for index in range(recipe.validation_clips // _VALIDATION_BATCH))
    training = asdict(recipe) | {
        "hold_out": list(recipe.hold_out),
        "videos": len(source.footage.recordings),
        "stills": len(source.footage.stills),
        "device": device.type,
        "precision": "bfloat16" if half_precision else "float32",
    }
    scores = clip_scores(model.eval(), batches, COMPACT.threshold)
    manifest = COMPACT.model_copy(update={"training": training, "scores": scores})
    save_model(model, manifest, out)
    return manifest


@dataclass(frozen=True)
class _Checkpoint:
    path: Path
    run: str
    model: VsfRcnn
    optimiser: Optimiser

    def save(self, step: int) -> None:
        state = {"run": self.run, "step": step, "model": self.model.state_dict(), "optimiser": self.optimiser.state()}
        partial = self.path.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self.path)

    def restore(self) -> int:
        """The number of steps already taken."""
        folder = self.path.parent
        if not self.path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            if any(path.suffix != ".partial" for path in folder.iterdir()):
                raise UserError(f"{folder}: holds other files, which training could overwrite. Give a new folder.")
            return 0
        state = torch.load(self.path, map_location="cpu", weights_only=True)
        if state["run"] != self.run:
            raise UserError(f"{self.path}: made with other options or footage. Repeat those, or give a new folder.")
        self.model.load_state_dict(state["model"])
        self.optimiser.restore(state["optimiser"])
        return int(state["step"])


def _split(files: list[Path], patterns: tuple[str, ...]) -> tuple[list[Path], list[Path]]:
    for pattern in patterns:
        if not any(fnmatch(path.name, pattern) for path in files):
            raise UserError(f"--hold-out {pattern}: no file of the footage has such a name. Correct or remove it.")
    held_out = [path for path in files if any(fnmatch(path.name, pattern) for pattern in patterns)]
    return [path for path in files if path not in held_out], held_out


def _device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "--device cuda: PyTorch finds no GPU. Install its CUDA build and a driver, or use --device cpu."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _has_fast_bfloat16(device: torch.device) -> bool:
    """Where it is emulated, as on AVX2, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
