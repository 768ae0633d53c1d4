"""Makes one alarm of each leak, though news of it may come late, twice, or from two stations."""

from collections import defaultdict
from datetime import datetime, timedelta

from plumewatch.alarms.records import Alarm, Event, Kind, Weather
from plumewatch.alarms.tracking import is_within_reach
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.station.messages import LeakNews, Standing

# A station that takes over a camera can be this much later than the one before in finding the same leak.
_HANDOVER = timedelta(seconds=30)


class LeakLedger:
    """`standing` is replaced whole at a change, so it can be read without a lock."""

    def __init__(self, desk: AlarmDesk) -> None:
        self._desk = desk
        self._take_stock()
        desk.listeners.append(self._note)

    def enter(self, news: LeakNews, weather: Weather | None) -> None:
        with self._desk.changing():
            known = [alarm for alarm in self._candidates(news) if _is_of(news, alarm, self._desk.now())]
            if news.sighting and not known:
                facts = {"region": news.region, "view": news.view, "weather": weather, **dict(news.sighting)}
                self._desk.raise_alarm(Kind.LEAK, news.camera, raised_at=news.at, **facts)
            elif not news.sighting and known:
                alarm = max(known, key=lambda alarm: (alarm.standing, alarm.region == news.region))
                if alarm.standing:
                    self._desk.clear(alarm.id, news.at)

    def _candidates(self, news: LeakNews) -> list[Alarm]:
        ended = self._desk.history.leaks_cleared_since(news.camera, news.at)
        own = [alarm for alarm in self._desk.open.values() if alarm.camera == news.camera]
        return list({alarm.id: alarm for alarm in ended + own}.values())

    def _note(self, events: list[Event]) -> None:
        if any(event.alarm.kind is Kind.LEAK for event in events):
            self._take_stock()

    def _take_stock(self) -> None:
        standing: dict[str, list[Standing]] = defaultdict(list)
        for alarm in self._desk.open.values():
            if alarm.standing and alarm.camera and alarm.region:
                standing[alarm.camera].append(Standing(alarm.view, alarm.region, alarm.score or 0))
        self.standing = dict(standing)


def _is_of(news: LeakNews, alarm: Alarm, now: datetime) -> bool:
    """A time in the future is from before the clock was set back. It must neither hide a leak nor keep one standing."""
    begun = alarm.raised_at <= news.at + _HANDOVER * bool(news.sighting) or alarm.raised_at > now
    lasted = not alarm.cleared_at or news.at < alarm.cleared_at <= now
    near = alarm.view == news.view and alarm.region is not None and is_within_reach(alarm.region, news.region)
    return begun and lasted and near
