"""How the service itself is doing."""

import shutil
from collections import Counter
from datetime import datetime

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field, JsonValue

from plumewatch.service.web.parameters import AS_VIEWER, Service

router = APIRouter(tags=["health"])


class WorkerHealth(BaseModel):
    name: str
    ready: bool
    cameras: int
    software: dict[str, JsonValue]


class Health(BaseModel):
    ready: bool
    started_at: datetime
    software: dict[str, JsonValue]
    journal_written: bool = Field(description="False while the disk refuses the journal's writes.")
    disk_free_gb: float
    evidence_gb: float
    evidence_limit_gb: float
    evidence_waiting: int = Field(description="Alarms whose evidence is still to be written.")
    counters: dict[str, dict[str, float]] = Field(description="Each camera's, since the start, as in /metrics.")
    workers: list[WorkerHealth] = Field(description="In a cluster, those that are reporting.")


@router.get("/api/v1/health", dependencies=[AS_VIEWER])
def health(service: Service) -> Health:
    loads = Counter(camera.worker for camera in service.plant.states.values())
    return Health(
        ready=service.ready,
        started_at=service.started_at,
        software=service.software,
        journal_written=not service.desk.journal.unwritten,
        disk_free_gb=round(shutil.disk_usage(service.config.data_dir).free / 1e9, 3),
        evidence_gb=round(service.evidence.store.size / 1e9, 3),
        evidence_limit_gb=service.evidence.limits.most_gb,
        evidence_waiting=len(service.evidence_waiting()),
        counters=service.metrics.by_camera(),
        workers=[
            WorkerHealth(name=name, ready=status.ready, cameras=loads[name], software=status.software)
            for name, status in sorted(service.stations.statuses().items())
            if name
        ],
    )


@router.get("/metrics", response_class=Response, dependencies=[AS_VIEWER])
def metrics(service: Service) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers. Needs no token."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"description": "The detector or the alarm logic has stopped."}})
async def ready(service: Service) -> dict[str, str]:
    """The detector and the alarm logic run, whatever the state of the cameras. Needs no token."""
    if not service.ready:
        cause = "No worker in order is heard, or" if service.config.cluster else "The detector fails, or"
        raise HTTPException(503, f"{cause} a part of the service has stopped. See the log.")
    return {"status": "ok"}
