"""Everything that decides a model's weights, apart from what it learns from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """`batch` is the clips of one step, over all processes. One in `showings` of them is new."""

    steps: int
    batch: int
    rate: float
    seed: int = 0
    showings: int = 1
    self_similar: bool = False


def compact_recipe(steps: int | None, batch: int | None) -> Recipe:
    return Recipe(steps or 7000, batch or 24, 0.006, showings=3)


def paper_recipe(steps: int | None, batch: int | None, labelled_frames: int) -> Recipe:
    """Nine epochs at 0.02 for a batch of 16. Simulated clips have no epochs, so GOD-Video's training size stands in."""
    batch = batch or 16
    return Recipe(steps or max(1, 9 * (labelled_frames or 94_000) // batch), batch, 0.02 * batch / 16)


def adaptation_recipe(steps: int, seed: int) -> Recipe:
    """A low rate keeps what the model knows."""
    return Recipe(steps, 24, 0.0008, seed, showings=3)
