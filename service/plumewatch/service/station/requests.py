"""What the plant can ask of the station that has a camera."""

import io
import time
from typing import ClassVar, Generic, NamedTuple, TypeVar

import av
import numpy as np
from pydantic import BaseModel, Field

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.detections import Box, overlap
from plumewatch.service.camera_config import CameraSettings, Zone
from plumewatch.service.check import Trial, try_camera
from plumewatch.service.drawing import annotated, as_jpeg, as_png, no_wider_than
from plumewatch.service.ingest.frames import decoded_frames
from plumewatch.service.ingest.tape import KEPT_S
from plumewatch.service.playback import played
from plumewatch.service.proving.bump import Bump, free_place, time_allowed_s
from plumewatch.service.proving.coverage import Grid, Survey
from plumewatch.service.station.feed import Picture
from plumewatch.service.station.messages import Message, Source, Subject
from plumewatch.service.station.station import Station

Reply = TypeVar("Reply")

_PRIMING_S = 8.0
# The same plumes each time, so that a change in the result is a change in the camera.
_SEED = 0


class Request(Message, Generic[Reply], frozen=True):
    """With no camera, any station will do. `patience_s` is how long another machine may take."""

    patience_s: ClassVar[float] = 5
    camera: str

    def run(self, station: Station) -> Reply:
        raise NotImplementedError


class NewestJpeg(Request[tuple[bytes, float] | None], frozen=True):
    kind: Picture

    def run(self, station: Station) -> tuple[bytes, float] | None:
        return station.feed(self.camera).jpeg(self.kind)


class PresentView(Request[tuple[str | None, bytes] | None], frozen=True):
    """The view that the picture is taken for, and the picture as a PNG."""

    def run(self, station: Station) -> tuple[str | None, bytes] | None:
        still = station.feed(self.camera).still
        return (still.view, as_png(no_wider_than(still.exposure))) if still else None


class Record(Request[None], frozen=True):
    subject: Subject

    def run(self, station: Station) -> None:
        if feed := station.feeds.get(self.camera):
            feed.record(self.subject)


class Drift(BaseModel):
    view: str | None
    warning: Reason | None
    now: dict[str, float] | None
    usual: tuple[dict[str, float], dict[str, float]] | None = Field(description="Low and high. Null while it learns.")


class DriftFigures(Request[list[Drift]], frozen=True):
    def run(self, station: Station) -> list[Drift]:
        feed, views = station.feed(self.camera), []
        for view in feed.order.settings.view_names:
            watch = feed.drift[view]
            now, usual = watch.figures, watch.usual(time.time())
            ends = (usual[0]._asdict(), usual[1]._asdict()) if usual else None
            views.append(Drift(view=view, warning=watch.warning, now=now._asdict() if now else None, usual=ends))
        return views


class Learnt(Request[dict[str, str]], frozen=True):
    def run(self, station: Station) -> dict[str, str]:
        return station.feed(self.camera).learnt()


class AcceptPicture(Request[None], frozen=True):
    def run(self, station: Station) -> None:
        station.feed(self.camera).accept_picture()


class TryCamera(Request[Trial], frozen=True):
    patience_s = 60
    camera: str = ""
    source: Source

    def run(self, station: Station) -> Trial:
        return try_camera(self.source.opened_as, station.manifest)


class Bumped(NamedTuple):
    has_place: bool = True
    clips: int = 0
    alarm_s: float | None = None
    basis: str | None = None
    jpeg: bytes | None = None


class AddPlume(Request[Bumped], frozen=True):
    patience_s = 900
    view: str | None
    zone: Zone | None
    air_c: float | None
    scheduled: bool

    def run(self, station: Station) -> Bumped:
        feed = station.feed(self.camera)
        order, (gas, leaks) = feed.order, feed.watch.boxes(self.view)
        taken = [*feed.framing.masks.get(self.view, ()), *leaks, *(found.box for found in gas)]
        if not (place := free_place(self.zone, taken)):
            return Bumped(has_place=False)
        bump = Bump(order.settings, place, time.monotonic(), self.air_c, np.random.default_rng(_SEED))
        backend = station.spare.lent(self.scheduled)
        take = feed.tape.take(bump.start_s + time_allowed_s(order.delays))
        try:
            bump.run(take.frames(bump.start_s - _PRIMING_S, wait=True), backend, order.delays, feed.framing.tour)
        finally:
            take.until_s = 0
        jpeg, boxes = None, [bump.alarm_box] if bump.alarm_box else []
        if bump.picture is not None:
            jpeg = as_jpeg(annotated(no_wider_than(bump.picture), [], boxes, "BUMP TEST: SIMULATED GAS", "TEST"))
        return Bumped(True, bump.clips, bump.alarm_s, bump.gas.temperatures.basis if bump.gas else None, jpeg)


class Surveyed(NamedTuple):
    view: str | None
    basis: str
    faintest: Grid
    jpeg: bytes


class SurveyView(Request[Surveyed | None], frozen=True):
    """None if too little of its last video can be judged."""

    patience_s = 4 * 3600
    air_c: float | None
    scheduled: bool

    def run(self, station: Station) -> Surveyed | None:
        feed, now_s = station.feed(self.camera), time.monotonic()
        backend = station.spare.lent(self.scheduled)
        frames = feed.tape.take(now_s).frames(now_s - KEPT_S)
        survey = Survey(frames, backend, feed.order.settings, feed.framing.tour, self.air_c)
        if not survey.windows:
            return None
        grid, (clip, exposures) = survey.grid(np.random.default_rng(_SEED)), survey.windows[-1]
        return Surveyed(clip.view, survey.temperatures.basis, grid, as_jpeg(no_wider_than(exposures[-1][1])))


class ReplayClip(Request[bool], frozen=True):
    """Whether a stored clip raises its alarm under these settings."""

    patience_s = 300
    mp4: bytes
    region: Box
    settings: CameraSettings

    def run(self, station: Station) -> bool:
        feed, backend = station.feed(self.camera), station.spare.lent(scheduled=False)
        with av.open(io.BytesIO(self.mp4), "r") as container:
            results = played(decoded_frames(container), backend, self.settings, feed.order.delays, feed.framing.tour)
            return any(overlap(leak.track.box, self.region) > 0 for _, raised in results for leak in raised)
