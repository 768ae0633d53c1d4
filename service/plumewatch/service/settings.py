"""The settings in force, without their secrets, for evidence and the audit trail."""

import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from plumewatch.runtime.backend import Backend
from plumewatch.runtime.manifest import WEIGHTS_FILE
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.config import Config
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.storage.audit import AuditEntry

_KEPT_AS, _CONNECTION = "settings", "connection"


def software(backend: Backend | None) -> dict[str, Any]:
    """A coordinator has no model."""
    running: dict[str, Any] = {"plumewatch": version("plumewatch")}
    if backend:
        running |= {
            "model": backend.manifest.preset,
            "weights_sha256": backend.manifest.sha256.get(WEIGHTS_FILE),
            "model_threshold": backend.manifest.threshold,
            "backend": backend.name,
        }
    return running


def audit_changes(desk: AlarmDesk, config: Config, running: dict[str, Any], who: str) -> None:
    """Record how these settings differ from those that were last in force."""
    cameras = {
        camera.name: camera.settings.model_dump(mode="json") | {_CONNECTION: _fingerprint(camera)}
        for camera in config.cameras
    }
    parts = {"": config.model_dump(mode="json", exclude={"cameras"}) | {"software": running}} | cameras
    now = {name: dict(_flat(part)) for name, part in parts.items()}
    with desk.changing():
        before = desk.journal.kept(_KEPT_AS) or {}
        for name in before | now:
            old, new = before.get(name, {}), now.get(name, {})
            changes: dict[str, Any] = {
                key: "changed" if key == _CONNECTION else {"from": old.get(key), "to": new.get(key)}
                for key in old | new
                if old.get(key) != new.get(key) and (key != _CONNECTION or (old and new))
            }
            if changes:
                action = (
                    "settings changed" if (old and new) or not name else "camera added" if new else "camera removed"
                )
                desk.audit(AuditEntry(who=who, action=action, subject=name or None, detail=changes))
        desk.journal.keep(_KEPT_AS, now)


def _fingerprint(camera: CameraConfig) -> str:
    """Long enough to show a change of address or password, and too short to confirm a guess at one."""
    return hashlib.blake2s(str(camera.source).encode(errors="replace"), digest_size=2).hexdigest()


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
