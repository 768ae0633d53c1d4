import numpy as np
import pytest

from plumewatch.alarms.sight import Reason
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.frames import Frame
from plumewatch.simulator.video import CameraFault, FaultKind, Scenario, SimulatedCamera

SMALL = {"width": 160, "height": 120, "distractors": False}


@pytest.fixture
def play(backend):
    def play(picture_at, seconds, fps=25, times=None):
        maker, clips, troubles = ClipMaker(backend.manifest), [], {}
        for index, t in enumerate(times or [step / fps for step in range(round(seconds * fps))]):
            picture = picture_at(t)
            clips.append(maker.offer(Frame(index, t, None if picture is None else picture.copy)))
            troubles[t] = maker.trouble
        return [clip for clip in clips if clip], troubles

    return play


def spans(clips, from_s, to_s):
    return any(clip.time_s - clip.span_s < from_s and clip.time_s > to_s for clip in clips)


@pytest.mark.parametrize("fps", [5, 9, 12.5, 15, 20, 25, 30, 60])
def test_any_frame_rate_is_judged_twice_a_second_near_the_models_spacing(play, fps):
    clips, _ = play(SimulatedCamera(Scenario(**SMALL)), 22, fps)
    assert (len(clips) - 1) / (clips[-1].time_s - clips[0].time_s) >= 2
    assert all(clip.span_s / 7 == pytest.approx(0.24, abs=0.041) for clip in clips)


def test_a_camera_of_one_frame_a_second_gives_consecutive_frames(play):
    clips, _ = play(SimulatedCamera(Scenario(**SMALL)), 12, fps=1)
    assert [(clip.index, clip.span_s) for clip in clips] == [(index, 7) for index in range(7, 12)]


def test_a_slower_camera_is_told_why_it_is_not_judged(play):
    clips, troubles = play(SimulatedCamera(Scenario(**SMALL)), 60, fps=0.25)
    assert (clips, troubles[56]) == ([], Reason.TOO_FEW_FRAMES)


@pytest.mark.parametrize(("kind", "reason"), [(FaultKind.SHUTTER, Reason.FROZEN), (FaultKind.BLANK, Reason.BLANK)])
def test_no_clip_spans_a_freeze_or_a_blank(play, kind, reason):
    clips, troubles = play(SimulatedCamera(Scenario(**SMALL, faults=(CameraFault(kind, 5, 6),))), 10)
    assert troubles[5.96] is reason
    assert not spans(clips, 5.3, 5.9)
    assert troubles[9] is None


def test_no_clip_spans_a_change_of_size_a_gap_or_damage(play):
    small, large = SimulatedCamera(Scenario(**SMALL)), SimulatedCamera(Scenario(distractors=False))
    times = [step / 25 for step in range(500) if not 250 < step < 275]
    clips, _ = play(lambda t: None if t == 15 else small(t) if t < 5 else large(t), 20, times=times)
    assert not any(spans(clips, t, t) for t in (4.99, 10.5, 15))
    assert (clips[0].size, clips[-1].size) == ((160, 120), (320, 240))
    assert clips[-1].time_s > 19


def test_a_picture_that_is_frozen_from_the_start_is_never_judged(play):
    picture = SimulatedCamera(Scenario(**SMALL))(0)
    clips, troubles = play(lambda t: picture, 10)
    assert (clips, troubles[9]) == ([], Reason.FROZEN)


@pytest.mark.parametrize(("level", "reason"), [(None, Reason.FROZEN), (0, Reason.BLANK)])
def test_a_ticking_clock_hides_neither_a_freeze_nor_a_blank(play, level, reason):
    camera = SimulatedCamera(Scenario(**SMALL, faults=(CameraFault(FaultKind.FREEZE, 4, 99),)))

    def with_clock(t):
        picture = camera(t).copy()
        if level is not None and t >= 4:
            picture[:] = level
        picture[2:9, 4:60] = np.random.default_rng(int(t * 25)).integers(255, size=(7, 56))
        return picture

    clips, troubles = play(with_clock, 20)
    assert clips[-1].time_s < 4.5
    assert troubles[19] is reason


def test_a_covered_lens_that_shows_only_noise_is_blank(play):
    rng = np.random.default_rng(0)
    clips, troubles = play(lambda t: rng.normal(128, 20, (240, 320)).clip(0, 255).astype(np.uint8), 4)
    assert (clips, troubles[3]) == ([], Reason.BLANK)
