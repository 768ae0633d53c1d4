"""Judges a recording once, as a camera would be, and gives the alarms that each sensitivity would have raised."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import get_args

from plumewatch.alarms.tracking import LONGEST_GAP_S, LeakTracker, TrackingRules
from plumewatch.evaluation.alarm_figures import Raised, See, Watched
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.images import Image
from plumewatch.runtime.recordings import Recording
from plumewatch.service.ingest.clips import ClipMaker, judged
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.recordings import Reel


def watch_recording(recording: Recording, backend: Backend, first: int = 0, see: See | None = None) -> Watched:
    """A picture file that cannot be read is refused, since it would change a measurement."""

    def seen(frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if see:
                see(frame.index, frame.time_s, frame.grey)
            yield frame

    with Reel(recording.source, recording.given_fps) as reel:
        watched = watch(seen(islice(reel, first, None)), reel.fps, backend)
    if reel.unreadable:
        raise reel.unreadable[0]
    return replace(watched, is_cut_off=reel.is_cut_off)


def pictures_at(recording: Recording, wanted: set[int]) -> Iterator[tuple[int, Image]]:
    """From the decoder that watched it, since `Recording.pictures` numbers frames differently after damage."""
    with Reel(recording.source, recording.given_fps) as reel:
        for frame in islice(reel, max(wanted) + 1):
            if frame.index in wanted and frame.grey:
                yield frame.index, frame.grey()


def watch(frames: Iterable[Frame], fps: float, backend: Backend) -> Watched:
    maker, threshold_at = ClipMaker(backend.manifest), backend.manifest.threshold_at
    trackers = {level: LeakTracker(TrackingRules(threshold_at(level))) for level in get_args(Sensitivity)}
    watched, previous_s = Watched(alarms={level: [] for level in trackers}), -math.inf
    for frame in frames:
        # The frames before a late start take no time.
        watched.times_s += [frame.time_s] * (frame.index + 1 - len(watched.times_s))
        watched.damaged_frames += frame.grey is None
        if not (clip := maker.offer(frame)):
            continue
        (detections,), elapsed_s, previous_s = judged(backend, [clip]), clip.time_s - previous_s, clip.time_s
        # The first clip after a break stands for its own length, and the time before it was not judged.
        watched.judged_s[clip.index] = elapsed_s if elapsed_s <= LONGEST_GAP_S else min(elapsed_s, clip.span_s)
        watched.best[clip.index] = detections[:1]
        for level, tracker in trackers.items():
            raised = tracker.update(clip.time_s, clip.span_s, detections, clip.look)[0]
            watched.alarms[level] += [Raised(clip.index, track.box, track.score) for track in raised]
    watched.times_s.append(max(watched.times_s, default=0) + 1 / fps)
    watched.seconds = watched.times_s[-1] - watched.times_s[0]
    return watched
