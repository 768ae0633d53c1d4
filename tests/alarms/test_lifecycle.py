from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.alarms.lifecycle import (
    Acknowledge,
    Clear,
    Escalate,
    Judge,
    NotAllowedError,
    Release,
    Reset,
    due,
    step,
)
from plumewatch.alarms.performance import Occurrence, performance
from plumewatch.alarms.records import Alarm, Hold, Note, Outcome, Priority, Repair, State, Verdict

START = datetime(2027, 1, 1, tzinfo=UTC)
HELD = {State.SHELVED, State.SUPPRESSED, State.OUT_OF_SERVICE}
UNACK, ACK, RETURNED, NORMAL = list(State)[:4]
# ISA-18.2's diagram. Acknowledged to returned cannot happen, and normal is final.
ALLOWED = {
    UNACK: {ACK, RETURNED, NORMAL, *HELD},
    ACK: {NORMAL, *HELD},
    RETURNED: {NORMAL, State.SHELVED},
    NORMAL: set(),
    State.SHELVED: {UNACK, ACK, NORMAL, *HELD},
    State.SUPPRESSED: {UNACK, ACK, RETURNED, NORMAL, State.OUT_OF_SERVICE},
    State.OUT_OF_SERVICE: {UNACK, ACK, RETURNED, NORMAL, State.SUPPRESSED},
}


def raised(kind="leak", **facts):
    return Alarm(id=1, kind=kind, camera="north", priority="high", raised_at=START, annunciated_at=START, **facts)


def hold(mode, at, alarm=None):
    return Hold(mode=mode, by="olga", at=at, reason="work", until=at + timedelta(seconds=100), alarm=alarm)


ACTIONS = {
    "clear": lambda at: Clear(),
    "latch": lambda at: Clear(latching=True),
    "acknowledge": lambda at: Acknowledge("olga"),
    "reset": lambda at: Reset("olga"),
    "escalate": lambda at: Escalate(),
    "shelve": lambda at: hold(State.SHELVED, at, 1),
    "suppress": lambda at: hold(State.SUPPRESSED, at),
    "remove": lambda at: hold(State.OUT_OF_SERVICE, at),
    "release": lambda at: Release(),
    "confirm": lambda at: Judge(Verdict(by="olga", at=at, outcome=Outcome.CONFIRMED_LEAK), "P-1"),
    "dismiss": lambda at: Judge(Verdict(by="olga", at=at, outcome=Outcome.FALSE_ALARM, cause="steam")),
    "note": lambda at: Note(by="olga", at=at, text="seen"),
    "repair": lambda at: Repair(by="olga", at=at, on=at.date(), result="repaired"),
}
BY_A_PERSON = {"acknowledge", "reset", "shelve", "confirm", "dismiss"}
names = st.lists(st.sampled_from(sorted(ACTIONS)), max_size=14)
kinds = st.sampled_from(["leak", "fault"])
thorough = settings(max_examples=400)


def timeline(alarm, names):
    for second, name in enumerate(names, 1):
        at = START + timedelta(seconds=second)
        with suppress(NotAllowedError):
            before, alarm = alarm, step(alarm, ACTIONS[name](at), at)
            yield before, name, alarm


def after(names, alarm=None):
    return list(timeline(alarm or raised(), names.split()))[-1][2]


@thorough
@given(kinds, names, st.sampled_from([None, *sorted(HELD)]))
def test_every_step_is_in_the_standard_and_loses_nothing(kind, names, held):
    for before, name, alarm in timeline(raised(kind, hold=held and hold(held, START, 0)), names):
        assert alarm.state in ALLOWED[before.state] | {before.state}
        assert alarm.standing == (before.standing and name not in ("clear", "latch"))
        assert not (alarm.standing and alarm.state in (NORMAL, RETURNED))
        assert (alarm.settled_at is not None) == (alarm.state is NORMAL)
        assert alarm.waiting == (alarm.state in (UNACK, RETURNED))
        assert list(Priority).index(alarm.priority) >= list(Priority).index(before.priority)
        assert alarm.notes[: len(before.notes)] == before.notes
        assert alarm.repairs[: len(before.repairs)] == before.repairs
        assert not alarm.repairs or alarm.outcome is Outcome.CONFIRMED_LEAK
        assert alarm.acknowledged_at in (None, before.acknowledged_at) or name in BY_A_PERSON
        assert before.answered_at in (None, alarm.answered_at)
        assert Alarm.model_validate_json(alarm.model_dump_json()) == alarm


@thorough
@given(kinds, st.lists(st.sampled_from(sorted(ACTIONS.keys() - BY_A_PERSON)), max_size=14))
def test_an_alarm_that_sounded_never_settles_without_a_person(kind, names):
    assert all(alarm.state is not NORMAL for _, _, alarm in timeline(raised(kind), names))


@thorough
@given(kinds, names)
def test_time_ends_every_timed_hold_and_a_cause_that_remains_sounds_again(kind, names):
    for _, _, alarm in timeline(raised(kind), names):
        if alarm.hold:
            assert due(alarm, alarm.hold.until - timedelta(seconds=1), 300) is None
            assert due(alarm, alarm.hold.at - timedelta(days=365), 300) == Release()
            free = step(alarm, due(alarm, alarm.hold.until, 300), alarm.hold.until)
            assert free.state is UNACK if alarm.standing else free.state not in HELD


@given(kinds, names, st.sampled_from(["clear", "acknowledge", "reset", "escalate", "release"]))
def test_a_repeat_changes_nothing_and_every_alarm_can_be_settled(kind, names, repeated):
    steps = list(timeline(raised(kind), [*names, repeated, repeated]))
    if steps and steps[-1][1] == repeated:
        assert steps[-1][0] == steps[-1][2]
    assert list(timeline(raised(kind), [*names, "latch", "release", "acknowledge", "reset"]))[-1][2].state is NORMAL


@pytest.mark.parametrize(
    ("actions", "state"),
    [
        ("acknowledge", ACK),
        ("clear", RETURNED),
        ("clear acknowledge", NORMAL),
        ("acknowledge clear", NORMAL),
        ("latch", UNACK),
        ("acknowledge latch", ACK),
        ("acknowledge latch reset", NORMAL),
        ("acknowledge shelve release", UNACK),
        ("shelve clear", State.SHELVED),
        ("shelve clear release", NORMAL),
        ("suppress clear", RETURNED),
        ("shelve remove", State.OUT_OF_SERVICE),
        ("dismiss", ACK),
    ],
)
def test_timelines(actions, state):
    assert after(actions).state is state


@pytest.mark.parametrize(
    ("actions", "refused"),
    [
        ("note", "reset"),
        ("note", "repair"),
        ("confirm repair", "dismiss"),
        ("remove", "shelve"),
        ("clear reset acknowledge", "shelve"),
    ],
)
def test_what_makes_no_sense_is_refused(actions, refused):
    with pytest.raises(NotAllowedError):
        step(after(actions), ACTIONS[refused](START), START)


def test_only_an_alarm_that_waits_escalates_and_only_once():
    late = START + timedelta(seconds=300)
    assert due(raised(), late - timedelta(seconds=1), 300) is None
    escalated = step(raised(), due(raised(), late, 300), late)
    assert (escalated.priority, due(escalated, late, 300)) == ("critical", None)
    assert due(after("clear"), late, 300) == Escalate()
    assert due(after("clear", raised("fault")), late, 300) is None
    assert due(after("acknowledge"), late, 300) is None


def test_performance_figures():
    chatter = [Occurrence(at_s, "north", "fault", True, 10, None) for at_s in (0, 700, 1000, 1290, 1400)]
    flood = [Occurrence(4000, f"c{n}", "fault", not n, 100, None) for n in range(30)]
    false = [Occurrence(5000, "south", "leak", True, None, "false_alarm")]
    figures = performance(chatter + flood + false, [raised(), after("clear")], 0, 0, 2 * 3600)
    assert (figures.by_hour, figures.alarms_an_hour, figures.most_in_10_minutes) == ([5, 2, 0], 3.5, 2)
    assert (figures.median_answer_s, figures.slow_answer_s, len(figures.standing)) == (10, 100, 1)
    assert [(one.camera, one.most_in_10_minutes) for one in figures.chattering] == [("north", 3)]
    assert (figures.worst_cameras[0].camera, figures.verdicts["false_alarm"]) == ("north", 1)
