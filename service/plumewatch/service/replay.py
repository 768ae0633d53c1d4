"""Judges a recording once, as a camera would be, and gives the alarms that each sensitivity would have raised."""

import math
from collections.abc import Iterable
from typing import get_args

from plumewatch.alarms.tracking import LONGEST_GAP_S, LeakTracker, TrackingRules
from plumewatch.evaluation.alarm_figures import Raised, Watched
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.images import Image
from plumewatch.service.ingest.clips import ClipMaker, judged
from plumewatch.service.ingest.frames import Frame


def watch(pictures: Iterable[Image], fps: float, backend: Backend) -> Watched:
    maker, threshold_at = ClipMaker(backend.manifest), backend.manifest.threshold_at
    trackers = {level: LeakTracker(TrackingRules(threshold_at(level))) for level in get_args(Sensitivity)}
    watched, previous_s = Watched(fps, alarms={level: [] for level in trackers}), -math.inf
    for index, picture in enumerate(pictures):
        watched.frames += 1
        if not (clip := maker.offer(Frame(index, index / fps, picture.view))):
            continue
        (detections,), elapsed_s, previous_s = judged(backend, [clip]), clip.time_s - previous_s, clip.time_s
        # The first clip after a break stands for its own length, and the time before it was not judged.
        watched.judged_s[index] = elapsed_s if elapsed_s <= LONGEST_GAP_S else min(elapsed_s, clip.span_s)
        watched.best[index] = detections[:1]
        for level, tracker in trackers.items():
            raised = tracker.update(clip.time_s, clip.span_s, detections, clip.look)[0]
            watched.alarms[level] += [Raised(index, track.box, track.score) for track in raised]
    return watched
