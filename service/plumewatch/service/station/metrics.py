"""What a station counts and times."""

from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

from plumewatch.service.station.messages import Message

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30)
_OF_CAMERAS = {
    "frames": "Frames received.",
    "clips_judged": "Clips that the detector judged.",
    "clips_dropped": "Clips given up for a newer one, or lost to a detector error.",
    "disconnects": "Connections that ended or could not be made.",
}


class CameraCounters(NamedTuple):
    frames: Counter
    clips_judged: Counter
    clips_dropped: Counter
    disconnects: Counter


class Family(Message, frozen=True):
    name: str
    meaning: str
    kind: str
    samples: list[tuple[str, dict[str, str], float]]


class StationMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="plumewatch", registry=self._registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, namespace="plumewatch", registry=self._registry, buckets=buckets)

        self._of_cameras = [counter(name, meaning, "camera") for name, meaning in _OF_CAMERAS.items()]
        self.proving = counter("proving_seconds", "Detector time for tests and maps.", "asked")
        for asked in ("scheduled", "on_demand"):
            self.proving.labels(asked)
        self.detector_errors = counter("detector_errors", "Batches that the detector failed on.")
        self.batch_size = histogram("batch_size", "Clips in each batch.", (1, 2, 4, 8, 16, 32))
        self.inference = histogram("inference_seconds", "Detector time for each batch.", _SECONDS)
        self.latency = histogram("result_latency_seconds", "From a clip's newest frame to its result.", _SECONDS)

    def add_camera(self, name: str) -> CameraCounters:
        return CameraCounters(*(counter.labels(name) for counter in self._of_cameras))

    def remove_camera(self, name: str) -> None:
        for counter in self._of_cameras:
            counter.remove(name)

    def families(self) -> list[Family]:
        return [
            Family(name=one.name, meaning=one.documentation, kind=one.type, samples=[s[:3] for s in one.samples])
            for one in self._registry.collect()
        ]
