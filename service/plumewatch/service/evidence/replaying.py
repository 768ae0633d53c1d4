"""Shows what a change of a camera's settings would have done to its past alarms."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from plumewatch.alarms.records import Alarm, Kind, Outcome
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import overlap
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.store import EvidenceStore
from plumewatch.service.feed import Feed
from plumewatch.service.ingest.frames import decoded_frames, open_video
from plumewatch.service.playback import played
from plumewatch.service.storage.history import AlarmFilter

_MOST_REPLAYED = 25


class Replayed(BaseModel):
    alarm: int
    raised_at: datetime
    outcome: Outcome | None
    result: Literal["kept", "lost", "not_reproduced"] = Field(
        description="`not_reproduced` if its clip raises it under neither the new settings nor the present ones."
    )


class Replay(BaseModel):
    alarms: list[Replayed]
    left_out: int = Field(description="Older leak alarms that have a clip, and were not replayed.")


def replay(feed: Feed, proposed: CameraSettings, desk: AlarmDesk, store: EvidenceStore, backend: Backend) -> Replay:
    """Confirmed leaks come first, and then the newest."""

    def raises(alarm: Alarm, clip: Path, settings: CameraSettings) -> bool:
        with open_video(clip) as container:
            results = played(decoded_frames(container), backend, settings, desk.settings, feed.framing.tour)
            leaks = (leak for _, raised in results for leak in raised)
            return any(alarm.region and overlap(leak.track.box, alarm.region) > 0 for leak in leaks)

    confirmed = desk.history.alarms(AlarmFilter(feed.name, outcome=Outcome.CONFIRMED_LEAK), 1000)
    leaks = {alarm.id: alarm for alarm in confirmed + desk.history.alarms(AlarmFilter(feed.name, Kind.LEAK), 1000)}
    clips = [(alarm, clip) for alarm in leaks.values() if (clip := store.folder_of(alarm) / "plain.mp4").is_file()]
    replayed = []
    for alarm, clip in clips[:_MOST_REPLAYED]:
        kept = raises(alarm, clip, proposed)
        result = "kept" if kept else "lost" if raises(alarm, clip, feed.settings) else "not_reproduced"
        replayed.append(Replayed(alarm=alarm.id, raised_at=alarm.raised_at, outcome=alarm.outcome, result=result))  # type: ignore[arg-type]
    return Replay(alarms=replayed, left_out=len(clips) - len(replayed))
