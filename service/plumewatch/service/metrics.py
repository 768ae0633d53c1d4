"""Prometheus metrics. Alarms and quality are read from the plant at each scrape, so they cannot go stale."""

import math
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from plumewatch.alarms.reasons import Quality
from plumewatch.alarms.records import Kind
from plumewatch.service.plant import Plant
from plumewatch.service.views import leak_number

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30)


class Metrics:
    def __init__(self, plant: Plant) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.registry.register(_PlantCollector(plant))
        ProcessCollector(namespace="plumewatch", registry=self.registry)

        def counter(name: str, meaning: str) -> Counter:
            return Counter(name, meaning, ["camera"], namespace="plumewatch", registry=self.registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, namespace="plumewatch", registry=self.registry, buckets=buckets)

        self.frames = counter("frames", "Frames received.")
        self.clips_judged = counter("clips_judged", "Clips that the detector judged.")
        self.clips_dropped = counter("clips_dropped", "Clips given up for a newer one, or lost to a detector error.")
        self.disconnects = counter("disconnects", "Connections that ended or could not be made.")
        self._of_cameras = self.frames, self.clips_judged, self.clips_dropped, self.disconnects
        self.proving = Counter(
            "proving_seconds",
            "Detector time for tests and maps.",
            ["asked"],
            namespace="plumewatch",
            registry=self.registry,
        )
        for asked in ("scheduled", "on_demand"):
            self.proving.labels(asked)
        self.detector_errors = Counter(
            "detector_errors", "Batches that the detector failed on.", namespace="plumewatch", registry=self.registry
        )
        self.batch_size = histogram("batch_size", "Clips in each batch.", (1, 2, 4, 8, 16, 32))
        self.inference = histogram("inference_seconds", "Detector time for each batch.", _SECONDS)
        self.latency = histogram("result_latency_seconds", "From a clip's newest frame to its result.", _SECONDS)

    def add_camera(self, name: str) -> None:
        for counter in self._of_cameras:
            counter.labels(name)

    def remove_camera(self, name: str) -> None:
        for counter in self._of_cameras:
            counter.remove(name)

    def by_camera(self) -> dict[str, dict[str, float]]:
        counts: dict[str, dict[str, float]] = defaultdict(dict)
        for counter in self._of_cameras:
            for family in counter.collect():
                for sample in family.samples:
                    counts[sample.labels["camera"]][family.name.removeprefix("plumewatch_")] = sample.value
        return counts


class _PlantCollector(Collector):
    def __init__(self, plant: Plant) -> None:
        self._plant = plant

    def collect(self) -> Iterator[Metric]:
        status, cameras, alarms = self._plant.overview()
        standing = Tally((alarm.camera, alarm.kind) for alarm in alarms if alarm.standing)
        on_hold = Tally(alarm.camera for alarm in alarms if alarm.hold)

        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"plumewatch_{name}", meaning, labels=["camera", *labels])

        leak = gauge("camera_leak", "0 unknown, 1 clear, 2 leak.")
        latched = gauge("camera_latched", "1 from a leak alarm until some time after it is back to normal.")
        quality = gauge("camera_quality", "1 for the camera's present quality, 0 for the others.", "quality")
        age = gauge("camera_data_age_seconds", "Age of the newest judged frame.")
        active = gauge("alarms_active", "Standing alarms. Those of the service itself have an empty camera.", "kind")
        waiting = gauge("alarms_unacknowledged", "Alarms that wait for an operator.")
        held = gauge("alarms_held", "Alarms that are shelved, suppressed or out of service.")
        raised = CounterMetricFamily("plumewatch_alarms_raised", "Alarms ever raised.", labels=["camera", "kind"])
        for camera in cameras:
            leak.add_metric([camera.name], leak_number(camera.leak))
            latched.add_metric([camera.name], camera.latched)
            age.add_metric([camera.name], math.inf if camera.data_age_s is None else camera.data_age_s)
            waiting.add_metric([camera.name], camera.unacknowledged)
            held.add_metric([camera.name], on_hold[camera.name])
            for level in Quality:
                quality.add_metric([camera.name, level], camera.quality is level)
            for kind, count in zip(Kind, (camera.alarm_count, camera.fault_count, camera.test_count), strict=True):
                active.add_metric([camera.name, kind], standing[camera.name, kind])
                raised.add_metric([camera.name, kind], count)
        active.add_metric(["", Kind.FAULT], standing[None, Kind.FAULT])
        yield from (leak, latched, quality, age, active, waiting, held, raised)
        yield InfoMetricFamily("plumewatch_backend", "What runs the model.", {"backend": status.backend})
        yield CounterMetricFamily("plumewatch_heartbeat", "Seconds that the alarm logic has run.", status.heartbeat)
