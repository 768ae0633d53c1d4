import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.alarms.tracking import LeakTracker, Look, TrackingRules
from plumewatch.runtime.detections import Detection

LEFT, RIGHT = (0.2, 0.3, 0.5, 0.5), (0.5, 0.3, 0.8, 0.5)
FAR = (0.0, 0.8, 0.1, 1.0)


def timeline(seen, seconds, period_s=0.5, span_s=1.7, blind=lambda t: False, score=0.99):
    """The raises and clears, with their times, when `seen(t)` gives the boxes of each clip."""
    tracker, changes = LeakTracker(TrackingRules(threshold=0.5)), []
    for t in (step * period_s for step in range(1, round(seconds / period_s) + 1)):
        if not blind(t):
            raised, cleared = tracker.update(t, span_s, [Detection(box, score) for box in seen(t)])
            changes += [("raised", t)] * len(raised) + [("cleared", t)] * len(cleared)
    return changes


def test_a_leak_alarms_after_the_on_delay_and_clears_after_the_off_delay():
    assert timeline(lambda t: [LEFT] * (10 < t <= 20), 60) == [("raised", 14), ("cleared", 50)]


def test_brief_sightings_never_alarm():
    assert timeline(lambda t: [LEFT] * (t % 10 < 3), 300) == []


def test_something_that_crosses_the_picture_never_alarms():
    assert timeline(lambda t: [(t / 12, 0.4, t / 12 + 0.08, 0.6)], 11) == []


def test_a_plume_that_swings_and_fades_with_the_wind_is_one_alarm():
    assert timeline(lambda t: [LEFT if t % 120 < 60 else RIGHT] * (t % 30 < 10), 600) == [("raised", 4)]


def test_two_leaks_are_two_alarms_that_clear_apart():
    assert timeline(lambda t: [RIGHT] + [FAR] * (t <= 10), 60) == [("raised", 4), ("raised", 4), ("cleared", 40)]


def test_rare_stray_sightings_do_not_hold_an_alarm():
    changes = timeline(lambda t: [LEFT] * (t <= 10 or t % 20 == 0), 100)
    assert [change for change, _ in changes] == ["raised", "cleared"]


def test_blind_time_neither_raises_nor_clears():
    assert timeline(lambda t: [LEFT] * (t <= 10), 1020, blind=lambda t: 10 < t < 1000) == [("raised", 4)]
    assert timeline(lambda t: [LEFT], 1002, blind=lambda t: 2 < t < 1001) == []


def test_a_slow_camera_needs_gas_for_longer_than_one_clip():
    assert timeline(lambda t: [LEFT] * (10 < t <= 17), 40, period_s=1, span_s=7) == []
    assert timeline(lambda t: [LEFT] * (t > 10), 40, period_s=1, span_s=7) == [("raised", 18)]


@pytest.mark.parametrize("period_s", [0.25, 0.5, 1, 2, 3, 5])
def test_an_overloaded_detector_still_alarms(period_s):
    ((change, at_s),) = timeline(lambda t: [LEFT], 60, period_s)
    assert change == "raised"
    assert 3.5 <= at_s <= max(6, 8 * period_s)


@given(st.lists(st.tuples(*[st.floats(0, 0.3)] * 4), min_size=40, max_size=200))
def test_any_plume_from_one_source_is_at_most_one_alarm(reaches):
    boxes = [(0.49 - left, 0.49 - up, 0.51 + right, 0.51 + down) for left, up, right, down in reaches]
    changes = timeline(lambda t: [boxes[int(t * 2) - 1]], len(boxes) / 2)
    assert [change for change, _ in changes] in ([], ["raised"])


@pytest.mark.parametrize(("lasts_s", "alarms"), [(3.9, 0), (8, 1)])
def test_gas_that_only_slow_clips_show_alarms_if_it_outlasts_one(lasts_s, alarms):
    tracker, raised = LeakTracker(TrackingRules(threshold=0.5)), []
    for turn in range(60):
        slow, t = turn % 2 == 1, 0.48 * turn
        found = [Detection(LEFT, 0.9)] * (slow and 10 < t <= 10 + lasts_s)
        raised += tracker.update(t, 3.36 if slow else 1.68, found, Look.SLOW if slow else Look.QUICK)[0]
    assert len(raised) == alarms


@pytest.mark.parametrize(("look", "alarms"), [(Look.ONLY, 1), (Look.QUICK, 0)])
def test_a_camera_with_one_kind_of_clip_is_held_to_a_lower_threshold(look, alarms):
    tracker = LeakTracker(TrackingRules(threshold=0.8))
    assert sum(len(tracker.update(t, 7, [Detection(LEFT, 0.5)], look)[0]) for t in range(20)) == alarms


def test_gas_with_a_doubtful_score_must_last_longer():
    assert timeline(lambda t: [LEFT] * (t <= 6.5), 30, score=0.9) == []
    assert timeline(lambda t: [LEFT], 30, score=0.9) == [("raised", 7)]
