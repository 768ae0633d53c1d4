import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.detections import Detection
from plumewatch.runtime.errors import UserError
from plumewatch.service.station.batcher import Batcher
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.storage.journal import Journal
from support.site import BACKEND, GAS, job


def test_leak_is_false_only_while_the_camera_is_good(site):
    assert site.reads("leak", "quality", "data_age_s") == (None, "bad", None)
    site.run(5, [])
    assert site.reads("leak", "quality") == (False, "good")
    site.now_s += 3
    assert site.reads("leak", "reason", "data_age_s") == (None, "unjudged", 3)
    site.run(10, None)
    site.run(1, [])
    assert site.reads("leak", "quality", "fault") == (None, "uncertain", True)
    assert site.plant.overview()[0].leak is None


def test_a_leak_stands_while_its_camera_is_blind(site):
    site.run(5, GAS)
    site.run(600, None)
    assert site.reads("leak", "quality") == (True, "bad")
    assert site.alarms() == [("leak", "unacknowledged"), ("fault", "unacknowledged")]
    assert site.desk.alarm(1).box == (80, 60, 160, 120)


def test_the_latch_waits_for_the_operator_and_then_for_slow_pollers(site):
    site.run(5, GAS)
    site.run(1000, [])
    assert site.reads("leak", "latched", "alarm_count") == (False, True, 1)
    assert site.alarms() == [("leak", "returned_unacknowledged")]
    assert site.acknowledge(1, "olga").state == "normal"
    assert site.acknowledge(1, "otto").acknowledged_by == "olga"
    site.restart()
    site.run(890, [])
    assert site.reads("latched", "alarm_count") == (True, 1)
    site.run(11, [])
    assert site.reads("latched", "alarm_count") == (False, 1)


def test_a_restart_neither_loses_nor_doubles_a_standing_alarm(site):
    site.run(5, GAS)
    site.run(10, None)
    site.acknowledge(1, "olga")
    site.restart()
    assert site.reads("leak", "fault") == (True, True)
    site.run(60, GAS)
    assert site.alarms() == [("leak", "acknowledged"), ("fault", "returned_unacknowledged")]
    site.run(31, [])
    assert site.alarms()[0] == ("leak", "normal")
    assert [event.seq for event in site.desk.history.events_after(0, 100)] == [1, 2, 3, 4, 5]


def test_a_freeze_that_is_slow_to_show_after_a_restart_stays_one_fault(site):
    def freeze():
        site.plant.set_trouble("north", Reason.FROZEN)
        for _ in range(20):
            site.now_s += 0.5
            site.plant.tick()

    site.run(15, None)
    freeze()
    site.restart()
    site.run(25, [])
    assert site.reads("leak", "reason") == (None, "recovering")
    freeze()
    site.run(31, [])
    assert site.reads("leak", "fault_count") == (False, 1)


def test_a_removed_cameras_alarms_wait_for_the_operator(site):
    site.run(5, GAS)
    site.restart("south")
    assert site.alarms() == [("leak", "returned_unacknowledged")]
    assert site.plant.overview()[0].alarm_count == 1


def test_on_a_full_disk_alarms_go_out_with_a_fault_and_are_written_later(site):
    # SQLite gives the same error at this limit as on a full disk.
    site.restart(alarms={"escalate_after_s": 9999})
    database = site.journal._database
    database.execute("PRAGMA max_page_count = 1")
    for _ in range(15):
        site.run(5, GAS)
        site.run(31, [])
    fault = site.desk.history.alarms(AlarmFilter(kind="fault"))[0]
    assert (fault.camera, fault.reason, fault.standing) == (None, "journal", True)
    assert [kind for kind, _ in site.alarms()].count("leak") == 15
    published = site.desk.history.events_after(0, 100)
    assert [event.seq for event in published] == list(range(1, 32))
    database.execute("PRAGMA max_page_count = 100000")
    site.run(1, [])
    site.restart()
    assert site.desk.history.events_after(0, 31) == published
    assert not site.desk.alarm(fault.id).standing


def test_a_data_folder_serves_one_process(site):
    with pytest.raises(UserError, match="another plumewatch uses it"):
        Journal(site.folder)


def test_a_journal_from_a_newer_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer plumewatch"):
        Journal(tmp_path)


def test_under_overload_every_camera_gets_its_turn_with_its_newest_clip():
    batcher, served = Batcher(), []
    for now_s in range(6):
        drops = [batcher.put(job(camera, now_s)) for camera in "abc"]
        (taken,) = batcher.take(1, 0)
        served.append((taken.camera, taken.clip.time_s))
    assert served == list(zip("abcabc", range(6), strict=True))
    assert drops.count(True) == 2


@given(st.lists(st.integers(0, 47), min_size=3, max_size=12), st.integers(20, 40))
def test_under_overload_shares_are_even_whenever_each_cameras_clips_arrive(phases, clip_ticks):
    batcher, served = Batcher(), Counter()
    for tick in range(6000):
        for camera in (camera for camera, phase in enumerate(phases) if tick % 48 == phase):
            batcher.put(job(str(camera), 0))
        if tick % (clip_ticks * 2) == 0:
            served.update(taken.camera for taken in batcher.take(1, 0))
    assert len(served) == len(phases)
    assert max(served.values()) - min(served.values()) <= 1


@pytest.mark.parametrize(("sensitivity", "leak"), [("High", True), ("normal", False)])
def test_a_cameras_sensitivity_decides_whether_a_weak_score_alarms(site, sensitivity, leak):
    site.restart(sensitivity=sensitivity)
    site.run(8, [Detection((0.2, 0.2, 0.4, 0.4), 0.9 * BACKEND.manifest.threshold)])
    assert site.reads("leak", "sensitivity") == (leak, sensitivity.lower())
