"""Judges frames apart from the live camera, with the clips, detector and alarm logic that it has."""

from collections.abc import Iterable, Iterator

from plumewatch.runtime.backend import Backend
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.ingest.clips import Clip, ClipMaker, judged
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.framing import Framing
from plumewatch.service.ingest.views import Tour
from plumewatch.service.lookout import Leak, Lookout


def framing_of(settings: CameraSettings, tour: Tour | None) -> Framing:
    zones = {view: [zone.box for zone in settings.zones_of(view) if zone.zoom] for view in settings.view_names}
    masks = {view: [mask.box for mask in settings.masks if mask.view == view] for view in settings.view_names}
    return Framing(zones, masks, (tour or Tour({})) if settings.views else None)


def played(
    frames: Iterable[Frame],
    backend: Backend,
    settings: CameraSettings,
    delays: AlarmConfig,
    tour: Tour | None = None,
    judged_from_s: float = float("-inf"),
) -> Iterator[tuple[Clip, list[Leak]]]:
    """Each clip with the leaks that it raised. Frames before `judged_from_s` only fill the first clips."""
    maker, lookout = (
        ClipMaker(backend.manifest, framing_of(settings, tour)),
        Lookout(settings, delays, backend.manifest),
    )
    for frame in frames:
        if (clip := maker.offer(frame)) and clip.time_s >= judged_from_s:
            yield clip, lookout.update(clip, judged(backend, [clip])[0])[0]
