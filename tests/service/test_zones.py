import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import State
from plumewatch.runtime.detections import Detection, overlap, shared_area
from plumewatch.runtime.images import part_of
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.framing import crop_of
from plumewatch.service.ingest.views import Tour
from plumewatch.service.playback import framing_of, played
from plumewatch.simulator.video import Scenario, SimulatedCamera
from support.site import BACKEND, GAS
from support.spoiling import as_frames
from support.videos import simulated

WEAK = [Detection(GAS[0].box, 0.9 * BACKEND.manifest.threshold)]
TOUR = {"views": [{"name": "east", "revisit_s": 60}, {"name": "west", "revisit_s": 60}]}


def around(x, y, reach=0.04):
    return [x - reach, y - reach, x + reach, y + reach]


@pytest.mark.parametrize(
    ("settings", "detections", "alarms"),
    [
        ({"masks": [{"box": [0.2, 0.2, 0.6, 0.6]}]}, GAS, False),
        ({"masks": [{"box": [0.2, 0.2, 0.6, 0.35]}, {"box": [0.2, 0.35, 0.6, 0.45]}]}, GAS, False),
        ({"masks": [{"box": [0.2, 0.2, 0.35, 0.35]}]}, GAS, True),
        ({"zones": [{"equipment": "a", "box": around(0.3, 0.3), "sensitivity": "high"}]}, WEAK, True),
        ({"zones": [{"equipment": "a", "box": around(0.8, 0.8), "sensitivity": "high"}]}, WEAK, False),
        (
            {"sensitivity": "high", "zones": [{"equipment": "a", "box": [0, 0, 1, 1], "sensitivity": "low"}]},
            WEAK,
            False,
        ),
        (
            {"sensitivity": "high", "zones": [{"equipment": "a", "box": around(0.3, 0.3), "sensitivity": "low"}]},
            WEAK,
            True,
        ),
    ],
)
def test_masks_and_zones_decide_what_counts_as_gas(site, settings, detections, alarms):
    site.restart(**settings)
    site.run(9, detections)
    assert site.reads("leak") == (alarms,)


@pytest.mark.parametrize("seed", [3, 9, 21])
def test_an_alarm_names_the_equipment_at_its_source_and_not_what_the_plume_covers(backend, seed):
    scenario = Scenario(seed, leak_from_s=-1, distractors=False)
    camera = SimulatedCamera(scenario)
    (x, y), (x1, y1, x2, y2) = np.divide(camera.source, (320, 240)), np.divide(camera.gas_box(5), (320, 240) * 2)
    downwind = {"equipment": "downwind", "box": around((x1 + x2) / 2, max(0.05, (y1 + y2) / 2)), "zoom": False}
    settings = CameraSettings(zones=[downwind, {"equipment": "flange", "box": around(x, y), "zoom": False}])
    results = played(as_frames(simulated(scenario, 10, 8.33), 8.33), backend, settings, AlarmConfig())
    (leak,) = [leak for _, raised in results for leak in raised]
    assert leak.zone.equipment == "flange"
    assert math.dist(np.multiply(leak.source, (320, 240)), camera.source) < 20


@given(
    st.floats(0, 0.9), st.floats(0, 0.9), st.floats(0.01, 0.1), st.sampled_from([(640, 512), (1920, 1080), (320, 240)])
)
def test_a_crop_holds_its_zone_inside_the_picture_at_the_models_shape(x, y, side, size):
    crop = crop_of(zone := (x, y, x + side, y + side), size, BACKEND.manifest)
    width, height = (crop[2] - crop[0]) * size[0], (crop[3] - crop[1]) * size[1]
    assert shared_area(crop, zone) == pytest.approx(side**2)
    assert all(-1e-9 <= edge <= 1 + 1e-9 for edge in crop)
    assert (width / height, width > 159.9) == (pytest.approx(4 / 3), True)
    assert crop_of((0.1, 0.1, 0.9, 0.9), size, BACKEND.manifest) is None


def test_zoom_finds_a_leak_that_is_too_small_in_the_whole_picture(backend):
    small, wide = (
        SimulatedCamera(Scenario(9, 80, 60, leak_from_s=-1, distractors=False)),
        SimulatedCamera(Scenario(5, 1280, 960, distractors=False)),
    )
    place, scene = (0.5, 0.5, 0.5625, 0.5625), wide(0)
    pictures = []
    for time_s in np.arange(0, 11, 0.24):
        pictures.append(wide(time_s).copy())
        change = small(time_s).astype(int) - SimulatedCamera(Scenario(9, 80, 60, distractors=False))(0)
        part_of(pictures[-1], place)[:] = (part_of(scene, place) + change).clip(0, 255)

    def alarms(zoom):
        settings = CameraSettings(zones=[{"equipment": "valve", "box": place, "zoom": zoom}])
        return [
            leak
            for _, raised in played(as_frames(pictures, 1 / 0.24), backend, settings, AlarmConfig())
            for leak in raised
        ]

    (leak,) = alarms(True)
    assert (leak.zone.equipment, overlap(leak.track.box, place) > 0.5, alarms(False)) == ("valve", True, [])


def test_a_tour_is_recognised_in_black_hot_too_and_no_clip_mixes_two_views():
    east, west, other = (SimulatedCamera(Scenario(seed)) for seed in (3, 9, 11))
    tour = Tour({"east": [east(0)], "west": [west(0)]})
    maker = ClipMaker(BACKEND.manifest, framing_of(CameraSettings(**TOUR), tour))
    stops = [east, other, lambda time_s: 255 - np.roll(west(time_s), 6, 1)]
    seen = []
    for frame in as_frames((stops[int(time_s // 4)](time_s + 50) for time_s in np.arange(0, 12, 0.12)), 1 / 0.12):
        if clip := maker.offer(frame):
            seen.append((clip.view, int((clip.time_s - clip.span_s) // 4), int(clip.time_s // 4)))
        assert maker.trouble is Reason.BETWEEN_VIEWS or not 4.5 < frame.time_s < 8
    assert set(seen) == {("east", 0, 0), ("west", 2, 2)}


def test_a_leak_stands_while_the_camera_looks_away_and_a_missed_view_is_a_fault(site):
    site.restart(**TOUR)
    site.run(5, [], "west")
    assert site.reads("leak", "reason", "data_age_s") == (None, "first_tour", None)
    site.run(5, GAS, "east")
    site.hold(State.SHELVED, 10, alarm=1)
    site.run(5, GAS, "west")
    assert site.alarms() == [("leak", "shelved"), ("leak", "unacknowledged")]
    site.run(50, [], "west")
    assert [(view.leak, view.data_age_s) for view in site.plant.tour("north")] == [(True, 55), (False, 0)]
    site.run(6, [], "west")
    assert site.reads("leak", "reason", "fault", "data_age_s") == (True, "view_overdue", True, 61)
    site.restart(**TOUR)
    site.run(5, [], "west")
    assert site.reads("leak", "fault") == (True, True)
    site.run(31, [], "east")
    assert site.reads("leak", "quality", "fault") == (False, "good", False)


def test_a_change_of_settings_keeps_a_standing_alarm_and_a_test_alarm_is_no_leak(site):
    site.run(5, GAS)
    camera = site.config.cameras[0].model_copy(update={"sensitivity": "high"})
    site.plant.configure(site.config.model_copy(update={"cameras": [camera]}))
    site.run(10, GAS)
    site.acknowledge(1)
    site.run(1000, [])
    site.plant.raise_test("north", 5, "olga")
    assert site.reads("test", "test_count", "leak", "latched", "alarm_count") == (True, 1, False, False, 1)
    site.run(6, [])
    assert site.alarms() == [("leak", "normal"), ("test", "returned_unacknowledged")]


def test_a_masked_clock_does_not_hide_a_freeze_and_a_large_mask_does_not_make_one():
    camera = SimulatedCamera(Scenario(11, distractors=False))
    frozen, rng = camera(0), np.random.default_rng(0)

    def ticking(_time_s):
        picture = frozen.copy()
        picture[80:160, 20:100] = rng.integers(255)
        return picture

    def trouble(source, box):
        maker = ClipMaker(BACKEND.manifest)
        for frame in as_frames(map(source, np.arange(0, 16, 0.24)), 1 / 0.24):
            if box and frame.time_s > 5:
                maker.framing = framing_of(CameraSettings(masks=[{"box": box}]), None)
            maker.offer(frame)
        return maker.trouble

    assert [trouble(ticking, None), trouble(ticking, [0.05, 0.3, 0.33, 0.7])] == [None, Reason.FROZEN]
    assert trouble(camera, [0, 0, 0.7, 1]) is None
