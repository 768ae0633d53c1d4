import itertools
import json
import threading
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import Outcome, Weather
from plumewatch.runtime.grey import GreyScale
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.config import Config
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.proving import spare_time
from plumewatch.service.proving.bump import Bump, free_place
from plumewatch.service.proving.conditions import by_condition
from plumewatch.service.proving.coverage import Survey, covered_share
from plumewatch.service.proving.drift import DriftWatch
from plumewatch.service.proving.results import BumpTest
from plumewatch.service.proving.trial_gas import Temperatures
from plumewatch.service.station.batcher import Batcher
from plumewatch.simulator.video import Scenario
from support.processes import wait_for
from support.site import BACKEND
from support.spoiling import DAY_SPEED, SPOILERS, as_frames, day_and_night, drift_warnings
from support.videos import simulated

FPS = 1 / 0.24


def scene(seconds, spoiler="as filmed", from_s=12, **scenario):
    pictures = simulated(Scenario(11, **scenario), seconds, FPS)
    return as_frames(SPOILERS[spoiler](pictures, round(from_s * FPS)), FPS)


@pytest.mark.parametrize(("spoiler", "passes"), [("as filmed", True), ("drowned in noise", False)])
def test_the_test_plume_keeps_its_strength_whatever_the_noise(backend, spoiler, passes):
    bump = Bump(CameraSettings(), (0.5, 0.65), 5, None, np.random.default_rng(0))
    bump.run(scene(25, spoiler, 0), backend, AlarmConfig())
    assert (bump.alarm_s is not None) == passes


def test_the_test_plume_avoids_masks_and_real_gas():
    assert free_place(None, []) != free_place(None, [(0.4, 0.5, 0.6, 0.7)])
    assert free_place(None, [(0, 0, 1, 1)]) is None


@pytest.mark.parametrize(
    ("spoiler", "reason"),
    [
        ("knocked", "moved"),
        ("defocused", "blurred"),
        ("fogged", "hazy"),
        ("drowned in noise", "noisy"),
        ("half covered", "obscured"),
    ],
)
def test_drift_is_warned_of_within_a_minute_outlasts_a_restart_and_ends_with_its_cause(spoiler, reason):
    watch = DriftWatch()
    states = drift_warnings(scene(40, spoiler), BACKEND.manifest, watch=watch)
    assert {warning for time_s, _, _, warning in states if time_s < 12} == {None}
    assert states[-1][3] == reason
    restored = DriftWatch(json.loads(json.dumps(watch.kept())))
    assert {one[3] for one in drift_warnings(scene(20, spoiler, 0), BACKEND.manifest, watch=restored)} == {reason}
    assert drift_warnings(scene(20), BACKEND.manifest, watch=restored)[-1][2:] == (None, None)


def test_a_new_mask_is_no_drift_and_hides_what_changes_under_it():
    watch, maker = DriftWatch(), ClipMaker(BACKEND.manifest)
    for frame in scene(45, "half covered", 25):
        if maker.offer(frame):
            watch.look(maker.still, [(0, 0, 0.53, 1)] * (frame.time_s > 10), 0, frame.time_s)
            assert watch.suspicion is None


@pytest.mark.long
def test_a_day_and_a_night_raise_no_warning():
    assert not any(one[3] for one in drift_warnings(day_and_night(7, days=1.2), BACKEND.manifest, DAY_SPEED))


def test_a_slow_loss_of_contrast_is_measured_against_the_same_hour_of_yesterday():
    watch = DriftWatch()
    drift_warnings(scene(15), BACKEND.manifest, watch=watch)
    kept, hour_s = watch.kept(), 3600
    today = kept["recent"]._replace(contrast=kept["recent"].contrast / 3)
    dimmed = DriftWatch(kept | {"recent": today, "hours": {100: kept["recent"]}})
    assert dimmed.usual(124 * hour_s)[0].contrast == kept["recent"].contrast
    assert dimmed.usual(112 * hour_s)[0].contrast == pytest.approx(today.contrast)


def test_a_radiometric_map_is_blind_where_the_scene_has_the_airs_temperature(backend):
    scale, rng = GreyScale(), np.random.default_rng(0)
    celsius = np.where(np.arange(320) < 160, 15.0, 25.0) + np.zeros((240, 1))
    celsius[200:, ::40] += 4

    def frames():
        for index in range(45):
            counts = ((celsius + 273.15 + rng.normal(0, 0.05, celsius.shape)) * 100).astype(np.uint16)
            yield Frame(index, index / FPS, scale(counts).view, scale=scale)

    survey = Survey(frames(), backend, CameraSettings(kelvin_per_count=0.01), air_c=15)
    assert "measured" in survey.temperatures.basis
    assert survey.faintest(rng, (0.2, 0.5)) is None
    assert survey.faintest(rng, (0.8, 0.5)) < 0.1
    assert "assumed" in Temperatures.of(CameraSettings(), scale, 15).basis
    assert "assumed" in Temperatures.of(CameraSettings(kelvin_per_count=0.01), GreyScale(), 15).basis


def test_a_map_is_worse_in_noise_and_blind_under_a_mask(backend):
    def faintest(settings, **scenario):
        return Survey(scene(12, **scenario), backend, settings).faintest(np.random.default_rng(0), (0.5, 0.6))

    assert faintest(CameraSettings(), grain_levels=12) > 1.9 * faintest(CameraSettings())
    assert faintest(CameraSettings(masks=[{"box": [0.12, 0, 0.88, 1]}])) is None
    assert covered_share([[0.1] * 4 + [0.3, None] * 2] * 6, (0.25, 0, 0.75, 0.5), 0.2) == 0.5


def test_scheduled_work_waits_for_its_share_and_any_gives_up_on_a_busy_detector(backend, monkeypatch):
    monkeypatch.setattr(spare_time, "_PATIENCE_S", 1.5)
    spare, clips, done = (
        spare_time.SpareTime(backend, Batcher(), threading.Event()),
        np.zeros((1, 8, 120, 160), "f4"),
        [],
    )
    threading.Thread(target=lambda: done.extend(spare.run(clips, True) for _ in "ab"), daemon=True).start()
    for count in (1, 2):
        assert not threading.Event().wait(0.3)
        assert not spare.is_wanted
        spare.earn(1e-6 if count == 1 else 100)
        wait_for(lambda: spare.is_wanted)
        spare.serve()
        wait_for(lambda count=count: len(done) == count)
    with pytest.raises(spare_time.NoTimeError, match="overloaded"):
        spare.run(clips, False)


def test_the_schedule_tests_a_camera_and_one_that_stops_passing_is_in_doubt(
    tmp_path, backend, quiet_video, monkeypatch
):
    monkeypatch.setattr(spare_time, "_SCHEDULED_SHARE", 5)
    cameras, proving = [{"name": "north", "url": str(quiet_video)}], {"bump_test_every_s": 4, "coverage_every_s": 0}
    config = Config.model_validate({"data_dir": tmp_path, "cameras": cameras, "proving": proving})
    with Pipeline(config, backend) as pipeline:
        (test,) = wait_for(lambda: pipeline.proofs.newest(BumpTest, "north", 1))
        assert (test.passed, test.by, pipeline.plant.cameras()[0].alarm_count) == (True, "(service)", 0)
        assert pipeline.metrics.registry.get_sample_value("plumewatch_proving_seconds_total", {"asked": "scheduled"})
        pipeline.config = config.model_copy(
            update={"proving": config.proving.model_copy(update={"bump_test_every_s": 0})}
        )
        reasons = []
        for passed in (False, False, True):
            pipeline.proofs.add(
                test.model_copy(update={"passed": passed, "failure": None if passed else "not_found"}), None
            )
            pipeline.prover.review(pipeline.cameras["north"])
            reasons.append(pipeline.plant.cameras()[0].reason)
        assert reasons == [Reason.OK, Reason.BUMP_TEST_FAILED, Reason.OK]


def test_results_are_grouped_by_the_weather():
    start = datetime(2027, 1, 1, tzinfo=UTC)
    dry, wet = (Weather(at=start + timedelta(minutes=30 * n), air_c=10, rain_mm_h=3 * n) for n in (0, 1))
    leaks = [
        SimpleNamespace(weather=one, outcome=outcome) for one, outcome in [(wet, Outcome.FALSE_ALARM), (None, None)]
    ]
    tests = [SimpleNamespace(weather=one, passed=one is dry) for one in (dry, wet)]
    maps = [SimpleNamespace(weather=wet, faintest=[[0.1, 0.2, None]])]
    rows = {row.name: row for row in by_condition([dry, wet], leaks, tests, maps, start + timedelta(hours=9))}
    assert list(itertools.islice(dict(rows["Rain"]).values(), 1, None)) == [1, 1, 1, 1, 0, 0.2]
    assert (rows["Air 5 to 20 °C"].hours, rows["Rain: none"].bump_tests_passed, rows["No reading"].leak_alarms) == (
        1.5,
        1,
        1,
    )
