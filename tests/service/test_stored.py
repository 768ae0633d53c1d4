"""Data folders of earlier releases open whole."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from plumewatch.service.storage.access import Access
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.users import Role, User
from support.site import Site

# It is in the dump, and opens nothing else.
TOKEN = "pw_rc1O69JH0KpstuLmoBbU-BfvMWA7gTWPBbPrzGqa2sY"


@pytest.fixture
def folder(tmp_path):
    for dump in (Path(__file__).parents[1] / "stored").glob("*-1.sql"):
        with closing(sqlite3.connect(tmp_path / dump.name.replace("-1.sql", ".sqlite"))) as database:
            database.executescript(dump.read_text())
    return tmp_path


def test_a_journal_of_version_1_keeps_every_event_and_goes_on(folder):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database:
        written = [json.loads(record) for (record,) in database.execute("SELECT record FROM events ORDER BY seq")]
    Access(folder).close()
    site = Site(folder)
    read = [event.model_dump(mode="json") for event in site.desk.history.events_after(0, 100)]
    assert len(read) == len(written) == 5
    for old, new in zip(written, read, strict=True):
        assert old["alarm"].items() <= new["alarm"].items()
    assert site.alarms() == [("leak", "normal"), ("leak", "unacknowledged"), ("fault", "unacknowledged")]
    assert site.reads("leak", "fault", "alarm_count") == (True, True, 2)
    ((_, acknowledgement),) = site.desk.history.audit(10)
    assert (acknowledgement.who, acknowledgement.alarm) == ("olga", 1)
    first = site.desk.alarm(1)
    assert site.desk.history.leak_settled_s("north") == pytest.approx(first.cleared_at.timestamp(), abs=0.01)
    assert [alarm.id for alarm in site.desk.history.alarms(AlarmFilter(priority="medium"))] == [3]
    assert site.acknowledge(2).state == "acknowledged"
    site.journal.close()


def test_a_token_of_version_1_still_opens(folder):
    with closing(Access(folder)) as access:
        assert access.user("token", TOKEN) == User("scada", Role.VIEWER)


def test_many_can_open_a_folder_that_needs_migrating_at_once(folder):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: Access(folder).holders("token"), range(8)))
