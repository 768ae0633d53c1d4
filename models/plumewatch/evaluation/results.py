"""A model's results on datasets, and their figures: overall, by split and by condition."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from plumewatch.evaluation.alarm_figures import Outcome, Watch, Watched, alarm_figures, outcome
from plumewatch.evaluation.average_precision import precisions
from plumewatch.evaluation.frames import FrameScorer, JudgedFrame
from plumewatch.evaluation.videos import Video, refuse_shared_videos
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import Sensitivity

PAPER_FIGURES = ("AP", "AP50", "AP75", "clear", "vague", "small", "medium", "large")


@dataclass(frozen=True)
class Result:
    split: str
    video: Video
    frames: list[JudgedFrame]
    watched: Watched
    outcomes: dict[Sensitivity, Outcome]


def results(
    splits: Mapping[str, Sequence[Video]], backend: Backend, watch: Watch, every: int, progress: Callable[[float], None]
) -> list[Result]:
    refuse_shared_videos(splits)
    videos, found = [(split, video) for split, videos in splits.items() for video in videos], list[Result]()
    for split, video in videos:
        # Nothing is known of the frames before the first label or after the last.
        first, last = (min(video.gas), max(video.gas)) if video.gas else (0, None)
        scorer = FrameScorer(video, backend, every)
        watched = watch(video.recording, backend, see=scorer.see).between(first, last)
        outcomes = {level: outcome(watched, level, video.gas) for level in watched.alarms}
        found.append(Result(split, video, scorer.judged(watched.damaged_frames > 0), watched, outcomes))
        progress(len(found) / len(videos))
    return found


def figures(every_result: Sequence[Result], sensitivity: Sensitivity) -> dict[str, Any]:
    def by(name_of: Callable[[Result], str | None]) -> dict[str, Any]:
        groups = defaultdict(list)
        for result in every_result:
            groups[name_of(result)].append(result)
        return {name: _group(groups[name], sensitivity) for name in sorted(filter(None, groups))}

    tags = sorted({tag for result in every_result for tag in result.video.tags})
    return {
        "sensitivity": sensitivity,
        "overall": _group(every_result, sensitivity),
        "splits": by(lambda result: result.split),
        "tags": {tag: by(lambda result, tag=tag: result.video.tags.get(tag)) for tag in tags},  # type: ignore[misc]
        "sensitivities": {
            level: alarm_figures([result.outcomes[level] for result in every_result]) for level in get_args(Sensitivity)
        },
    }


def _frames(some: Iterable[Result]) -> list[JudgedFrame]:
    return [frame for result in some for frame in result.frames]


def _group(some: Sequence[Result], sensitivity: Sensitivity) -> dict[str, Any]:
    frames = _frames(some)
    pictures = [frame.picture for frame in frames]
    usual = precisions(pictures)
    for visibility in ("clear", "vague"):
        alike = _frames(result for result in some if result.video.tags.get("visibility") == visibility)
        usual.figures[visibility] = precisions([frame.picture for frame in alike]).figures["AP"]
    return {
        "videos": len(some),
        "frames_scored": len(frames),
        **{name: usual.figures[name] for name in PAPER_FIGURES},
        "AP_ss": precisions(pictures, self_similar=True).figures["AP"],
        "AP_ss_of_random_boxes": precisions([frame.by_chance for frame in frames], self_similar=True).figures["AP"],
        **alarm_figures([result.outcomes[sensitivity] for result in some]),
        "judged_share": round(
            sum(sum(r.watched.judged_s.values()) for r in some) / max(1e-9, sum(r.watched.seconds for r in some)), 3
        ),
        "precision_by_recall": usual.curve,
    }
