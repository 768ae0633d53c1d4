"""One alarm for each leak, whichever station sees it and however its news travels."""

import tempfile
from collections import Counter
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from plumewatch.alarms.grouping import MOST_RETURNED_FAULTS
from plumewatch.runtime.detections import Detection
from plumewatch.service.cluster.sharing import shared_out
from plumewatch.service.storage.history import AlarmFilter
from support.site import GAS, Site, job

BESIDE = [Detection((0.27, 0.24, 0.52, 0.5), 0.9999)]


def cut_off_watch(site):
    """A station that hears nothing from the plant, and the news that it keeps."""
    news = []
    listener = SimpleNamespace(now=site.now, heard=lambda *_: None, leaks=news.extend, standing=lambda _: None)
    return site.new_watch(listener), news


def play(site, seconds, *watched):
    for _ in range(2 * seconds):
        site.now_s += 0.5
        for watch, detections in watched:
            watch.judged(job("north", site.now_s), detections)


def leaks(site):
    return site.desk.history.alarms(AlarmFilter(kind="leak"))[::-1]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 6), st.integers(1, 6), st.booleans()), max_size=8))
def test_news_from_two_stations_that_comes_late_and_again_makes_one_alarm_for_each_leak(deliveries):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        (first, first_news), (second, second_news) = cut_off_watch(site), cut_off_watch(site)
        for _ in range(3):
            play(site, 10, (first, GAS), (second, []))
            play(site, 10, (first, GAS), (second, BESIDE))
            play(site, 70, (first, []), (second, []))
        outboxes, sent = {"a": first_news, "b": second_news}, Counter()
        for station, again, more, restart in [*deliveries, ("a", 0, 6, False), ("b", 0, 6, False)]:
            site.office.leaks(outboxes[station][max(0, sent[station] - again) : sent[station] + more])
            sent[station] += more
            if restart:
                site.restart()
        with closing(site.journal):
            assert [alarm.standing for alarm in leaks(site)] == [False] * 3


def test_a_leak_that_was_found_twice_is_held_and_cleared_by_the_station_that_remains(site):
    dead, news = cut_off_watch(site)
    play(site, 10, (dead, GAS))
    site.run(10, BESIDE)
    site.office.leaks(news)
    site.run(100, BESIDE)
    assert [alarm.standing for alarm in leaks(site)] == [True]
    site.run(31, [])
    assert [alarm.standing for alarm in leaks(site)] == [False]


def test_an_earlier_leak_that_is_heard_of_late_is_not_taken_for_the_one_that_stands(site):
    away, news = cut_off_watch(site)
    play(site, 10, (away, GAS))
    play(site, 200, (away, []))
    site.run(10, BESIDE)
    site.office.leaks(news)
    assert [alarm.standing for alarm in leaks(site)] == [True, False]


def test_a_wall_clock_that_steps_either_way_loses_and_doubles_no_alarm(site):
    for count, step in enumerate((timedelta(seconds=-37), timedelta(hours=-5), timedelta(days=3)), 1):
        site.run(10, GAS)
        site.started += step
        site.run(10, GAS)
        assert [alarm.standing for alarm in leaks(site)] == [False] * (count - 1) + [True]
        site.run(31, [])
        assert site.reads("leak", "alarm_count") == (False, count)
        site.started += step


def test_a_camera_that_flaps_unattended_keeps_only_its_newest_faults_open(site):
    for _ in range(20):
        site.run(15, None)
        site.run(20, [])
    assert list(site.desk.open) == list(range(21 - MOST_RETURNED_FAULTS, 21))
    assert (site.desk.alarm(1).state, site.desk.alarm(1).acknowledged_by) == ("normal", None)
    assert site.reads("fault_count", "unacknowledged") == (20, MOST_RETURNED_FAULTS)


@given(st.integers(0, 300), st.integers(1, 12))
def test_cameras_are_shared_evenly_and_most_stay_when_a_worker_joins(count, workers):
    cameras, names = frozenset(f"camera {n}" for n in range(count)), [f"worker {n}" for n in range(workers + 1)]
    before, after = shared_out(cameras, frozenset(names[:-1])), shared_out(cameras, frozenset(names))
    loads = [Counter(after.values())[name] for name in names]
    assert (set(after), max(loads) - min(loads) <= 1) == (cameras, True)
    assert sum(before[camera] != after[camera] for camera in cameras) <= 2 * count / len(names) + 12
