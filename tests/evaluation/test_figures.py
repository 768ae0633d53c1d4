import cv2
import numpy as np
import pytest

from plumewatch.evaluation.alarm_figures import Raised, Watched, alarm_figures, outcome, poisson_bound
from plumewatch.evaluation.average_precision import Picture, precisions
from plumewatch.evaluation.self_similar import is_self_similar
from plumewatch.runtime.detections import Detection

SIZE, GAS, AWAY = (200, 200), (0.1, 0.1, 0.4, 0.4), (0.6, 0.6, 0.9, 0.9)


def test_average_precision_by_hand():
    # Right, wrong, right, in order of score: precision 1 up to half of the recall, and 2/3 for the rest.
    pictures = [
        Picture(SIZE, [GAS], [Detection(GAS, 0.9)]),
        Picture(SIZE, [], [Detection(GAS, 0.8)]),
        Picture(SIZE, [GAS], [Detection((0.1, 0.1, 0.4, 0.286), 0.7)]),
    ]
    figures = precisions(pictures).figures
    assert figures["AP50"] == pytest.approx(100 * (51 + 50 * 2 / 3) / 101, abs=0.01)
    assert figures["AP75"] == pytest.approx(100 * 51 / 101, abs=0.01)
    # The third box has an IoU of 0.62, so it is right at 3 of the 10 thresholds.
    assert figures["AP"] == pytest.approx(0.3 * figures["AP50"] + 0.7 * figures["AP75"], abs=0.02)
    assert (figures["small"], figures["large"]) == (None, None)
    assert figures["medium"] > 0


def test_finding_nothing_is_zero_and_nothing_to_find_is_no_figure():
    assert precisions([Picture(SIZE, [GAS], [])]).figures["AP"] == 0
    assert precisions([Picture(SIZE, [], [Detection(GAS, 1)])]).figures["AP"] is None


def test_a_part_that_looks_like_the_whole_is_right_for_ap_ss_only():
    plume = cv2.fillPoly(np.zeros(SIZE, np.float32), [np.array([[20, 20], [80, 50], [50, 80]])], 9)
    clip, tip = np.array([plume * (frame % 2) for frame in range(8)]), (0.1, 0.1, 0.2, 0.2)
    picture = Picture.compared(SIZE, [GAS], [Detection(AWAY, 0.1), Detection(tip, 0.9)], clip)
    assert picture.alike == [(1, 0)]
    assert (precisions([picture]).figures["AP"], precisions([picture], self_similar=True).figures["AP"]) == (0, 100)
    # One has only a corner of gas, and the other is mostly outside the true box.
    assert not is_self_similar(plume, (0.1, 0.28, 0.22, 0.4), GAS)
    assert not is_self_similar(plume, (0.0, 0.0, 0.2, 0.2), GAS)


@pytest.mark.parametrize(("count", "bound"), [(0, 2.996), (1, 4.744), (10, 16.962), (100, 118.079)])
def test_the_confidence_bound_matches_poisson_tables(count, bound):
    assert poisson_bound(count) == pytest.approx(bound, abs=2e-3)


def test_alarms_are_sorted_into_found_false_misplaced_and_repeated():
    gas = {frame: [GAS] for frame in [*range(100, 150), *range(160, 200), *range(1000, 1050)]}
    alarms = [Raised(20, GAS, 0.9), Raised(106, GAS, 0.9), Raised(170, GAS, 0.9), Raised(1010, AWAY, 0.9)]
    alarms.append(Raised(1020, (0, 0, 1, 1), 0.9))
    watched = Watched(list(range(3768)), judged_s=dict.fromkeys(range(3766), 1.0), alarms={"normal": alarms})
    assert alarm_figures([outcome(watched, "normal", gas)]) == {
        "leaks": 2,
        "found": 1,
        "median_time_to_alarm_s": 6,
        "longest_time_to_alarm_s": 6,
        "repeat_alarms": 1,
        "misplaced_alarms": 2,
        "false_alarms": 1,
        "gas_free_hours": 1,
        "false_alarms_a_day": 24,
        "false_alarms_a_day_at_most": pytest.approx(24 * 4.744, abs=0.02),
    }
