"""The training loop, for either preset."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from plumewatch.evaluation.average_precision import precisions
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.heads import FrameHeads
from plumewatch.models.layers import channels_last
from plumewatch.models.training.batches import Batch, Batches, ClipSource, loaded
from plumewatch.models.training.checkpoints import Checkpoint
from plumewatch.models.training.compact_loss import compact_loss
from plumewatch.models.training.machine import Machine
from plumewatch.models.training.optimisers import muon, published_sgd
from plumewatch.models.training.paper_loss import paper_loss
from plumewatch.models.training.recipes import Recipe
from plumewatch.models.training.replay import Replay
from plumewatch.models.training.validation import judged_pictures
from plumewatch.runtime.errors import UserError

Report = Callable[[int, float], None]

_CHECKPOINT_STEPS = 200
# Before this, boxes are too poor for a part of a plume to mean anything.
_SELF_SIMILAR_FROM_AP50 = 25
_AP50_CLIPS = 200


class _Objective(nn.Module):
    """Processes share gradients through a module's `forward`, so the loss has to be one."""

    def __init__(self, model: VsfRcnn, half_precision: bool) -> None:
        super().__init__()
        self.model, self._half_precision = model, half_precision
        self._loss = paper_loss if isinstance(model.head, FrameHeads) else compact_loss

    def forward(self, batch: Batch, self_similar: bool) -> tuple[Tensor, Tensor]:
        with torch.autocast(batch.clips.device.type, torch.bfloat16, enabled=self._half_precision):
            loss, logits = self._loss(self.model, batch, self_similar)
        return loss, logits.detach()


def fit(
    model: VsfRcnn,
    recipe: Recipe,
    sources: Sequence[ClipSource],
    machine: Machine,
    report: Report,
    checkpoint: Checkpoint | None = None,
) -> None:
    """`report` gets each step's number and loss."""
    heavy = isinstance(model.head, FrameHeads)
    parts = machine.processes * recipe.showings
    if recipe.batch % parts:
        raise UserError(f"--batch {recipe.batch}: must be a multiple of {parts}, the showings times the processes.")
    channels_last(model.to(machine.device).train())
    optimiser = (published_sgd if heavy else muon)(model, recipe.rate, recipe.steps)
    done, self_similar, memory = 0, False, None
    if checkpoint and (state := checkpoint.restored()):
        model.load_state_dict(state["model"])
        optimiser.restore(state["optimiser"])
        done, self_similar, memory = state["step"], state["self_similar"], state["replay"]
    objective: nn.Module = _Objective(model, machine.half_precision)
    objective = DistributedDataParallel(objective) if machine.processes > 1 else objective
    batches, steps = Batches((recipe.seed, 0, machine.rank), recipe.batch // parts, sources), range(done, recipe.steps)
    replay = Replay(batches, recipe.showings, recipe.steps, machine) if recipe.showings > 1 and steps else None
    stream = replay.batches(done, memory) if replay else loaded(batches, steps, machine.workers, machine.device)

    for step, batch in enumerate(stream, done):
        if recipe.self_similar and not self_similar and step % _CHECKPOINT_STEPS == 0:
            self_similar = _ap50(model, batches, machine) >= _SELF_SIMILAR_FROM_AP50
        batches.seed_torch(step)
        loss, logits = objective(batch, self_similar)
        optimiser.learn(loss, step)
        if replay:
            replay.note(batch, logits)
        if not loss.isfinite():
            raise UserError(f"Training diverged at step {step + 1}. Start again with a lower --rate.")
        if checkpoint and machine.rank == 0 and ((step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps):
            progress = {"step": step + 1, "self_similar": self_similar, "replay": replay and replay.memory}
            checkpoint.save({"model": model.state_dict(), "optimiser": optimiser.state(), **progress})
        report(step + 1, loss.item())
    model.eval()


def _ap50(model: VsfRcnn, training: Batches, machine: Machine) -> float:
    unseen = Batches((training.seed[0], 2), 4, training.sources)
    pictures = judged_pictures(model, loaded(unseen, range(_AP50_CLIPS // unseen.size), 0, machine.device))
    return precisions(pictures).figures["AP50"] or 0
