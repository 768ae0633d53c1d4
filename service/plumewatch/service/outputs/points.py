"""The points that Modbus and OPC UA give for the plant and for each camera."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from plumewatch.alarms.reasons import Quality
from plumewatch.service.views import CameraView, PlantView, leak_number

REGISTERS_A_SLOT = 20
_QUALITY_NUMBERS = {Quality.BAD: 0, Quality.UNCERTAIN: 1, Quality.GOOD: 2}
_MOST = 2**16 - 1

Subject = CameraView | PlantView


class Point(NamedTuple):
    """`offset` is its first register in a slot. `of` gives its value for a camera or the plant, given the plant."""

    name: str
    offset: int
    kind: Literal["bool", "uint16", "uint32"]
    meaning: str
    of: Callable[[Subject, PlantView], int]


def _age_ds(subject: Subject, _plant: PlantView) -> int:
    return _MOST if subject.data_age_s is None else min(_MOST, max(0, round(10 * subject.data_age_s)))


# Zero is the safe reading of each, so a slot with no camera, or a poller's empty buffer, does not read as clear.
POINTS = [
    Point("leak", 0, "uint16", "0 unknown, 1 clear, 2 leak", lambda one, _: leak_number(one.leak)),
    Point("quality", 1, "uint16", "0 bad, 1 uncertain, 2 good", lambda one, _: _QUALITY_NUMBERS[one.quality]),
    Point("latched", 2, "bool", "From a leak alarm until some time after it is normal", lambda one, _: one.latched),
    Point("fault", 3, "bool", "A fault alarm stands", lambda one, _: one.fault),
    Point("test", 4, "bool", "A test alarm stands", lambda one, _: one.test),
    Point("unacknowledged", 5, "uint16", "Alarms that wait", lambda one, _: min(_MOST, one.unacknowledged)),
    Point("data_age_ds", 6, "uint16", "In tenths of a second. 65535 is none or older", _age_ds),
    Point("heartbeat", 7, "uint16", "Rises once a second, and wraps", lambda _, plant: plant.heartbeat % 2**16),
    Point("alarm_count", 8, "uint32", "Leak alarms ever raised", lambda one, _: one.alarm_count),
    Point("fault_count", 10, "uint32", "Fault alarms ever raised", lambda one, _: one.fault_count),
    Point("test_count", 12, "uint32", "Test alarms ever raised", lambda one, _: one.test_count),
]


def registers_of(subject: Subject, plant: PlantView) -> list[int]:
    """One slot. A 32-bit value has its high word first."""
    registers = [0] * REGISTERS_A_SLOT
    for point in POINTS:
        value = int(point.of(subject, plant))
        words = divmod(value % 2**32, 2**16) if point.kind == "uint32" else (value,)
        registers[point.offset : point.offset + len(words)] = words
    return registers


def node_name(camera: str | None, point: Point | None = None) -> str:
    """An OPC UA node's identifier. A camera's name has no slash, so none can be taken for another."""
    owner = "plant" if camera is None else f"cameras/{camera}"
    return f"{owner}/{point.name}" if point else owner
