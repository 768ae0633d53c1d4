"""Prometheus metrics. Alarms and quality are read from the plant at each scrape, so they cannot go stale."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.records import Kind
from plumewatch.service.plant import Plant
from plumewatch.service.stations import Stations
from plumewatch.service.views import leak_number


class Metrics:
    def __init__(self, plant: Plant, stations: Stations) -> None:
        self.registry, self._of_stations = CollectorRegistry(), _StationCollector(stations)
        self.registry.register(_PlantCollector(plant))
        self.registry.register(self._of_stations)
        ProcessCollector(namespace="plumewatch", registry=self.registry)

    def by_camera(self) -> dict[str, dict[str, float]]:
        counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for family in self._of_stations.collect():
            for sample in (sample for sample in family.samples if "camera" in sample.labels):
                counts[sample.labels["camera"]][family.name.removeprefix("plumewatch_")] += sample.value
        return counts


class _StationCollector(Collector):
    """A worker's series have its name in the label `worker`."""

    def __init__(self, stations: Stations) -> None:
        self._stations = stations

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily("plumewatch_detector_ready", "1 while the detector and its threads work.")
        merged: dict[str, Metric] = {}
        for worker, status in self._stations.statuses().items():
            ready.add_sample(ready.name, {"worker": worker} if worker else {}, status.ready)
        for worker, families in self._stations.families().items():
            for family in families:
                metric = merged.setdefault(family.name, Metric(family.name, family.meaning, family.kind))
                for name, labels, value in family.samples:
                    metric.add_sample(name, labels | {"worker": worker} if worker else labels, value)
        yield from (ready, *merged.values())


class _PlantCollector(Collector):
    def __init__(self, plant: Plant) -> None:
        self._plant = plant

    def collect(self) -> Iterator[Metric]:
        status, cameras, alarms = self._plant.overview()
        standing = Counter((alarm.camera, alarm.kind) for alarm in alarms if alarm.standing)
        on_hold = Counter(alarm.camera for alarm in alarms if alarm.hold)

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
        resting = sum(camera.reason is Reason.OVERLOADED for camera in cameras)
        yield GaugeMetricFamily("plumewatch_cameras_overloaded", "Cameras that wait for their turn.", resting)
        yield InfoMetricFamily("plumewatch_backend", "What runs the model.", {"backend": status.backend})
        yield CounterMetricFamily("plumewatch_heartbeat", "Seconds that the alarm logic has run.", status.heartbeat)
