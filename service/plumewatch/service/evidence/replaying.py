"""Shows what a change of a camera's settings would have done to its past alarms."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from plumewatch.alarms.records import Alarm, Kind, Outcome
from plumewatch.service.camera_config import CameraConfig, CameraSettings
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.store import EvidenceStore
from plumewatch.service.station.requests import ReplayClip
from plumewatch.service.stations import Stations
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


def replay(
    camera: CameraConfig, proposed: CameraSettings, desk: AlarmDesk, store: EvidenceStore, stations: Stations
) -> Replay:
    """Confirmed leaks come first, and then the newest."""

    def raises(alarm: Alarm, clip: Path, settings: CameraSettings) -> bool:
        assert alarm.region
        return stations.ask(
            ReplayClip(camera=camera.name, mp4=clip.read_bytes(), region=alarm.region, settings=settings)
        )

    confirmed = desk.history.alarms(AlarmFilter(camera.name, outcome=Outcome.CONFIRMED_LEAK), 1000)
    leaks = {alarm.id: alarm for alarm in confirmed + desk.history.alarms(AlarmFilter(camera.name, Kind.LEAK), 1000)}
    clips = [(alarm, clip) for alarm in leaks.values() if (clip := store.folder_of(alarm) / "plain.mp4").is_file()]
    replayed = []
    for alarm, clip in clips[:_MOST_REPLAYED]:
        kept = raises(alarm, clip, proposed)
        result = "kept" if kept else "lost" if raises(alarm, clip, camera.settings) else "not_reproduced"
        replayed.append(Replayed(alarm=alarm.id, raised_at=alarm.raised_at, outcome=alarm.outcome, result=result))  # type: ignore[arg-type]
    return Replay(alarms=replayed, left_out=len(clips) - len(replayed))
