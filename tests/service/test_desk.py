import csv
import io
import sqlite3
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.alarms.lifecycle import Judge, NotAllowedError, Reset
from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import Outcome, Repair, State, Verdict
from plumewatch.runtime.detections import Detection
from plumewatch.service.repair_register import RegisterEntry, register_as_csv
from plumewatch.service.settings import audit_changes
from plumewatch.service.spreadsheet import _cell
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.storage.trends import Trends
from support.site import GAS

ELSEWHERE = [Detection((0.7, 0.7, 0.9, 0.9), 0.9999)]


def states(site):
    return [state for _, state in site.alarms()]


def trail(site):
    return [(entry.who, entry.action) for _, entry in reversed(site.desk.history.audit(100))]


def test_a_shelf_takes_in_repeats_but_not_a_new_leak_and_outlasts_a_restart(site):
    site.run(5, GAS)
    site.hold(State.SHELVED, 120, alarm=1)
    site.run(31, [])
    site.run(5, GAS)
    site.restart()
    site.run(5, GAS + ELSEWHERE)
    assert states(site) == ["shelved", "shelved", "unacknowledged"]
    assert site.reads("leak", "unacknowledged") == (True, 1)
    site.run(80, GAS + ELSEWHERE)
    assert states(site) == ["normal", "unacknowledged", "unacknowledged"]
    assert trail(site) == [("olga", "held"), ("(service)", "released"), ("(service)", "released")]


def test_unshelving_frees_the_repeats_too(site):
    site.run(20, None)
    site.hold(State.SHELVED, 999, alarm=1)
    site.run(5, [])
    site.run(20, None)
    assert [alarm.state for alarm in site.desk.unshelve([1], "olga")] == ["normal", "unacknowledged"]


def test_suppression_silences_leaks_and_not_faults_until_it_expires(site):
    site.hold(State.SUPPRESSED, 100)
    site.run(5, GAS)
    site.run(31, [])
    site.run(5, GAS)
    site.run(10, None)
    site.restart()
    assert site.alarms() == [("leak", "normal"), ("leak", "suppressed"), ("fault", "unacknowledged")]
    assert site.desk.alarm(1).acknowledged_by is None
    assert site.reads("leak", "hold", "alarm_count") == (True, "suppressed", 2)
    with pytest.raises(NotAllowedError, match="not shelved"):
        site.desk.unshelve([2], "olga")
    site.run(50, GAS)
    assert (states(site)[1], *site.reads("hold")) == ("unacknowledged", None)


def test_a_camera_out_of_service_is_silent_and_never_reads_clear(site):
    site.hold(State.OUT_OF_SERVICE)
    site.run(5, [])
    assert site.reads("leak", "quality", "reason") == (None, "uncertain", "out_of_service")
    site.run(10, None)
    assert (states(site), site.plant.overview()[0].unacknowledged) == (["out_of_service"], 0)
    site.desk.set_camera_hold("north", State.OUT_OF_SERVICE, None, "otto")
    assert states(site) == ["unacknowledged"]


def test_a_latching_alarm_holds_the_latch_until_it_is_reset(site):
    site.restart(alarms={"latching": True, "latch_s": 0})
    site.run(5, GAS)
    site.acknowledge(1)
    site.run(60, [])
    assert (states(site), *site.reads("leak", "latched")) == (["acknowledged"], False, True)
    site.act(1, Reset("olga"))
    assert (states(site), *site.reads("latched")) == (["normal"], False)


def test_an_unanswered_alarm_escalates(site):
    site.restart(priority="medium")
    site.run(306, GAS)
    assert (site.desk.alarm(1).priority, site.plant.overview()[0].escalated) == ("high", 1)


def test_faults_with_one_cause_are_one_flood(site):
    site.restart("north", "a", "b", "c", "covered")
    for name, reason in {"a": Reason.DOWN, "b": Reason.STALLED, "c": Reason.DOWN, "covered": Reason.BLANK}.items():
        site.plant.set_trouble(name, reason)
    site.run(60, [])
    site.plant.set_trouble("north", Reason.DOWN)
    for _ in range(20):
        site.now_s += 0.5
        site.plant.tick()
    floods = {alarm.camera: alarm.flood for alarm in site.desk.open.values()}
    assert floods == {"a": None, "b": 1, "c": 1, "covered": None, "north": None}
    assert sum(one.sounded for one in site.desk.history.occurrences(0)) == 3


def test_one_refusal_changes_none_of_several(site):
    site.restart(alarms={"latching": True})
    site.run(5, GAS)
    site.run(31, ELSEWHERE)
    with pytest.raises(NotAllowedError, match="still present"):
        site.desk.act([1, 2], "olga", lambda _: Reset("olga"))
    assert site.desk.alarm(1).needs_reset


def test_history_filters(site):
    site.run(5, GAS)
    site.run(10, None)
    site.acknowledge(2)
    between = site.desk.alarm(2).raised_at
    filters = [{"since": between}, {"until": between}, {"state": "acknowledged"}, {"priority": "high"}, {"camera": "a"}]
    found = [[alarm.id for alarm in site.desk.history.alarms(AlarmFilter(**one))] for one in filters]
    assert found == [[2], [1], [2], [1], []]


def test_the_audit_trail_has_changes_of_settings_without_secrets_and_cannot_be_changed(site):
    for settings in ({}, {}, {"sensitivity": "low", "username": "cam", "password": "hunter2"}):
        site.restart(**settings)
        audit_changes(site.desk, site.config, {}, "olga")
    assert [action for _, action in trail(site)] == ["settings changed", "camera added", "settings changed"]
    detail = site.desk.history.audit(1)[0][1].detail
    assert detail == {"sensitivity": {"from": "normal", "to": "low"}, "connection": "changed"}
    assert not any(b"hunter2" in path.read_bytes() for path in site.folder.iterdir())
    for statement in ("DELETE FROM audit", "UPDATE audit SET who = 'otto'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            site.journal._database.execute(statement)


def test_a_confirmed_leak_is_overdue_until_it_is_attempted_and_then_until_it_is_repaired(site):
    site.run(5, GAS)
    now, days = site.now(), lambda count: site.now() + timedelta(days=count)
    dates = {"first_attempt_due": days(5), "repair_due": days(30)}
    leak = site.act(
        1, Judge(Verdict(by="=olga", at=now, outcome=Outcome.CONFIRMED_LEAK, note='ü, "a"', **dates), "007")
    )
    statuses = []
    for result in ("attempted", "repaired", "attempted", None):
        statuses.append([RegisterEntry.of(leak, days(count)).status for count in (4, 6, 31)])
        assert len(site.desk.history.confirmed_leaks(True, 9, None)) == (statuses[-1][0] != "repaired")
        leak = site.act(1, Repair(by="olga", at=now, on=now.date(), result=result)) if result else leak
    late, attempted = ["open", "overdue", "overdue"], ["open", "open", "overdue"]
    assert statuses == [late, attempted, ["repaired"] * 3, attempted]
    (row,) = csv.DictReader(io.StringIO(register_as_csv([RegisterEntry.of(leak, now)]).decode("utf-8-sig")))
    assert [row[name] for name in ("id", "equipment", "confirmed_by", "note")] == ["1", "'007", "'=olga", 'ü, "a"']


@given(st.text('=+-@;\t\r\n "a1'))
def test_no_cell_starts_a_formula_whichever_separator_reads_it(text):
    cell = _cell(text)
    assert cell.replace("'", "") == text
    parts = cell.translate(str.maketrans(";\t\r", "\n\n\n")).split("\n")
    assert not any(part.lstrip(' "').startswith(tuple("=+-@")) for part in parts)


def test_a_trend_keeps_the_best_score_and_shows_unjudged_time(tmp_path):
    trends, start_s = Trends(tmp_path), 500_000 * 3600 - 30
    for second, score in [(0, 0.2), (5, 0.6), (12, 0), (35, 1)]:
        trends.note("north", score, start_s + second)
        if second < 12:
            trends.save(start_s + second)
    assert trends.trend("north", 60, start_s + 45).scores == [None, 0.6, 0, None, 1, None]
    month = trends.trend("north", 31 * 86400, start_s + 45)
    assert (len(month.scores), max(filter(None, month.scores))) == (720, 1)
