"""Sensitivity and false alarms, by the weather."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from plumewatch.alarms.records import WEATHER_LASTS, Alarm, Outcome, Weather
from plumewatch.service.proving.results import BumpTest, CoverageMap


class Condition(BaseModel):
    name: str = ""
    hours: float = Field(default=0, description="How long the readings gave it.")
    leak_alarms: int = 0
    false_alarms: int = 0
    bump_tests: int = 0
    bump_tests_passed: int = 0
    faintest_depth: float | None = Field(default=None, description="The median over its coverage maps' places.")


def conditions_of(weather: Weather | None) -> list[str]:
    if weather is None:
        return ["No reading"]
    scales: list[tuple[float | None, dict[float, str], str]] = [
        (weather.air_c, {5: "Air under 5 °C", 20: "Air 5 to 20 °C"}, "Air over 20 °C"),
        (weather.wind_m_s, {2: "Wind under 2 m/s", 6: "Wind 2 to 6 m/s"}, "Wind over 6 m/s"),
        (weather.humidity_pct, {85: "Humidity under 85%"}, "Humidity over 85%"),
        (weather.rain_mm_h, {0.1: "Rain: none"}, "Rain"),
        (weather.visibility_m, {1000: "Visibility under 1 km"}, "Visibility over 1 km"),
        (weather.sun_w_m2, {10: "Sun: none", 300: "Sun: weak"}, "Sun: strong"),
    ]
    return [
        next((name for bound, name in bounded.items() if value < bound), beyond)
        for value, bounded, beyond in scales
        if value is not None
    ]


def by_condition(
    readings: Sequence[Weather],
    leaks: Iterable[Alarm],
    tests: Iterable[BumpTest],
    maps: Iterable[CoverageMap],
    now: datetime,
) -> list[Condition]:
    rows: dict[str, Condition] = defaultdict(Condition)
    depths: dict[str, list[float]] = defaultdict(list)
    for reading, (start, end) in zip(readings, itertools.pairwise([*(one.at for one in readings), now]), strict=True):
        for name in conditions_of(reading):
            rows[name].hours += min(end - start, WEATHER_LASTS).total_seconds() / 3600
    for leak in leaks:
        for name in conditions_of(leak.weather):
            rows[name].leak_alarms += 1
            rows[name].false_alarms += leak.outcome is Outcome.FALSE_ALARM
    for test in tests:
        for name in conditions_of(test.weather):
            rows[name].bump_tests += 1
            rows[name].bump_tests_passed += test.passed
    for found in maps:
        for name in conditions_of(found.weather):
            depths[name] += [depth or float("inf") for row in found.faintest for depth in row]
    for name, some in depths.items():
        rows[name].faintest_depth = median if (median := statistics.median_high(some)) < float("inf") else None
    return [row.model_copy(update={"name": name, "hours": round(row.hours, 2)}) for name, row in sorted(rows.items())]
