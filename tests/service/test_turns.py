from collections import Counter
from itertools import groupby

from hypothesis import given
from hypothesis import strategies as st

from plumewatch.service.station.turns import TURN_S, Turns


def watched_each_second(turns, cameras, clips_a_second, seconds):
    """With a detector whose queue grows with the cameras that are watched."""
    watched = set(cameras)
    for _ in range(seconds):
        watched = set(cameras) - turns.resting(cameras, len(watched) / clips_a_second, [], 1)
        yield watched


@given(st.integers(4, 40), st.floats(2, 8))
def test_every_camera_gets_the_same_time_in_turns_long_enough_to_alarm(clips_a_second, overload):
    cameras = [str(number) for number in range(round(clips_a_second * overload))]
    seconds = list(watched_each_second(Turns(), cameras, clips_a_second, 600))[20:]
    shares = Counter(camera for watched in seconds for camera in watched)
    assert set(shares) == set(cameras)
    # Turns begin and end on whole seconds, and the last round is cut short.
    assert max(shares.values()) <= min(shares.values()) * (TURN_S + 1) / (TURN_S - 1) + TURN_S
    for camera in cameras:
        spells = [(seen, len(list(same))) for seen, same in groupby(camera in watched for watched in seconds)]
        assert min(length for seen, length in spells[1:-1] if seen) >= TURN_S - 1


def test_turns_end_when_there_is_room_again():
    turns, cameras = Turns(), [str(number) for number in range(72)]
    assert len(list(watched_each_second(turns, cameras, 12, 60))[-1]) <= 20
    assert list(watched_each_second(turns, cameras, 200, 120))[-1] == set(cameras)
