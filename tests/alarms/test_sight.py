import pytest

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.sight import Sight


def timeline(trouble, seconds, judged=lambda t: True):
    """The times at which the fault comes and goes, and the last reason."""
    sight, changes = Sight(fault_delay_s=6, now_s=0), []
    for t in (step / 2 for step in range(1, seconds * 2 + 1)):
        sight.trouble, before = trouble(t), sight.faulted
        if not sight.trouble and judged(t):
            sight.judged(t)
        sight.advance(t)
        changes += [t] * (sight.faulted != before)
    return changes, sight.reason(seconds)


@pytest.mark.parametrize("reason", [Reason.DOWN, Reason.BLANK, Reason.DAMAGED])
def test_lasting_trouble_is_a_fault_that_clears_after_steady_judging(reason):
    assert timeline(lambda t: reason if 10 < t <= 30 else None, 40) == ([16, 33], Reason.OK)


def test_a_freeze_takes_longer_to_clear_and_a_shutter_does_not_start_that_again():
    assert timeline(lambda t: Reason.FROZEN if 10 < t <= 30 or 45 < t <= 48 else None, 70) == ([16, 63], Reason.OK)


def test_a_shutter_freeze_and_the_refill_after_it_are_ridden_out():
    def shutter(t):
        return Reason.FROZEN if 10 < t <= 13 else Reason.STARTING if 13 < t <= 15 else None

    assert timeline(shutter, 30) == ([], Reason.OK)


def test_a_detector_that_stops_is_a_fault():
    assert timeline(lambda t: None, 30, judged=lambda t: t <= 10) == ([18.5], Reason.UNJUDGED)


def test_a_slow_camera_may_fill_its_first_clip_but_not_for_ever():
    assert timeline(lambda t: Reason.STARTING if t < 9 else None, 20)[0] == []
    assert timeline(lambda t: Reason.STARTING, 20)[0] == [14]


@pytest.mark.parametrize("period_s", [1.5, 2, 3, 5, 9])
def test_a_camera_that_is_mostly_down_is_one_fault_however_short_its_spells(period_s):
    changes, _ = timeline(lambda t: Reason.DOWN if t % period_s else None, 100)
    assert len(changes) == 1


def test_rare_results_are_uncertain():
    changes, reason = timeline(lambda t: None, 20, judged=lambda t: t % 2 == 0)
    assert (changes, reason, reason.quality) == ([], Reason.SLOW, Quality.UNCERTAIN)


def test_results_that_are_now_late_and_now_on_time_stay_uncertain_until_all_are_on_time():
    sight, judged_at, slow_at = Sight(6, 0), {*range(0, 280, 28), *range(16, 280, 28), *range(280, 400, 5)}, []
    sight.trouble = None
    for tenth in range(400):
        if tenth in judged_at:
            sight.judged(tenth / 10)
        slow_at += [tenth] * (sight.reason(tenth / 10) is Reason.SLOW)
    assert slow_at == list(range(15, 318))


def test_every_reason_has_words():
    assert all(reason.detail.endswith(".") for reason in Reason)


def test_a_detector_that_takes_seconds_for_each_clip_is_a_fault():
    sight, reasons = Sight(6, 0), set()
    sight.trouble = None
    sight.judged(0)
    for tenth in range(40, 300):
        if tenth % 40 == 0:
            sight.judged(tenth / 10)
        sight.advance(tenth / 10)
        reasons.add(sight.reason(tenth / 10))
    assert (reasons, sight.faulted) == ({Reason.UNJUDGED}, True)
