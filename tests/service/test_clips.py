import cv2
import numpy as np
import pytest

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.tracking import Look
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.frames import Frame
from plumewatch.simulator.video import CameraFault, FaultKind, Scenario, SimulatedCamera

SMALL = {"width": 160, "height": 120, "distractors": False}
SCENE = SimulatedCamera(Scenario(2))(0)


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
    assert all(clip.span_s / 7 / (1 + (clip.look is Look.SLOW)) == pytest.approx(0.24, abs=0.041) for clip in clips)
    assert [clip.look for clip in clips[-4:]] in ([Look.QUICK, Look.SLOW] * 2, [Look.SLOW, Look.QUICK] * 2)


def test_a_camera_of_one_frame_a_second_gives_consecutive_frames(play):
    clips, _ = play(SimulatedCamera(Scenario(**SMALL)), 12, fps=1)
    assert [(clip.index, clip.span_s, clip.look) for clip in clips] == [(index, 7, Look.ONLY) for index in range(7, 12)]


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


@pytest.mark.parametrize("clock", [np.s_[:0], np.s_[200:212, 10:70]], ids=["plain", "with a clock"])
def test_a_picture_that_is_frozen_from_the_start_is_never_judged(play, clock):
    def picture(t):
        shown = SCENE.copy()
        shown[clock] = 20 * int(t)
        return shown

    clips, troubles = play(picture, 10)
    assert (clips, troubles[9]) == ([], Reason.FROZEN)


@pytest.mark.parametrize(
    ("kind", "top"), [("freeze", 2), ("freeze", 55), ("freeze", 104), ("blank", 2), ("blank", 106)]
)
def test_a_ticking_clock_hides_neither_a_freeze_nor_a_blank(play, kind, top):
    camera = SimulatedCamera(Scenario(**SMALL, faults=(CameraFault(FaultKind(kind), 4, 99),)))

    def with_clock(t):
        picture = camera(t).copy()
        picture[top : top + 7, 4:60] = np.random.default_rng(int(t * 25)).integers(255, size=(7, 56))
        return picture

    clips, troubles = play(with_clock, 20)
    assert clips[-1].time_s < 4.5
    assert troubles[19] is {"freeze": Reason.FROZEN, "blank": Reason.BLANK}[kind]


def covered(shading=0, bar=0):
    rows, columns = np.ogrid[-1:1:240j, -1:1:320j]
    picture = 128 - shading * (rows**2 + columns**2)
    return picture, np.pad(np.ones((240, 320 - 2 * bar)), [(0, 0), (bar, bar)])


@pytest.mark.parametrize("noise", [2, 20])
@pytest.mark.parametrize(
    "view",
    [covered(), covered(shading=35), covered(bar=43), (cv2.GaussianBlur(SCENE.astype(float), (0, 0), 30), 1)],
    ids=["plain", "shaded", "side bars", "fogged"],
)
def test_a_covered_lens_is_blank(play, view, noise):
    (picture, inside), rng = view, np.random.default_rng(0)
    clips, troubles = play(lambda t: (rng.normal(picture, noise) * inside).clip(0, 255).astype(np.uint8), 4, fps=5)
    assert (clips, troubles[3]) == ([], Reason.BLANK)


@pytest.mark.parametrize(
    "part", [np.s_[225:], np.s_[170:, 150:156], np.s_[60:, 8:30]], ids=["horizon", "stack", "side"]
)
def test_a_clear_sky_with_one_thing_in_it_is_not_blank(play, part):
    picture, rng = np.full((240, 320), 80.0), np.random.default_rng(0)
    picture[part] += 25
    _, troubles = play(lambda t: rng.normal(picture, 2).astype(np.uint8), 4, fps=5)
    assert troubles[3] is None


@pytest.mark.parametrize(("fps", "step"), [(25, 1), (30, 1), (50, 2)])
def test_the_published_model_gets_8_bit_frames_and_its_freezes_are_noticed(fps, step):
    settings = {"input_width": 288, "input_height": 288, "resize": "bilinear", "frame_spacing_s": 0.04}
    maker = ClipMaker(Manifest(preset="paper", threshold=0.5, **settings))
    camera = SimulatedCamera(Scenario(**SMALL, faults=(CameraFault(FaultKind.FREEZE, 4, 9),)))
    pictures = [camera(index / fps) for index in range(6 * fps)]
    offered = (maker.offer(Frame(index, index / fps, picture.copy)) for index, picture in enumerate(pictures))
    clips = [clip for clip in offered if clip]
    sent = pictures[clips[3].index - 7 * step : clips[3].index + 1 : step]
    assert np.array_equal(clips[3].frames, [cv2.resize(picture, (288, 288)) for picture in sent])
    assert (len(clips) >= 8, clips[-1].time_s < 4.6, maker.trouble) == (True, True, Reason.FROZEN)


def test_frames_between_samples_are_averaged_and_slow_clips_take_every_second_sample(play):
    clips, _ = play(lambda t: SCENE / np.float32(2) + np.float32(25 * t), 6)
    for clip in clips[-2:]:
        # A frame's brightness is its number, so the average of six is 2.5 less than the newest.
        numbers = [frame.mean() - SCENE.mean() / 2 for frame in clip.frames]
        assert numbers == pytest.approx(
            clip.index - 2.5 + (1 + (clip.look is Look.SLOW)) * 6 * np.arange(-7, 1), abs=0.01
        )


def test_bars_that_flicker_cost_no_time_and_bars_that_go_are_given_up(play):
    camera, rng = SimulatedCamera(Scenario(**SMALL)), np.random.default_rng(0)

    def picture_at(t):
        picture = camera(t).copy()
        if t < 15:
            picture[:, :20] = picture[:, -20:] = rng.integers(12 if t % 2 > 1 else 1, size=(120, 1))
        return picture

    clips, troubles = play(picture_at, 30, 12.5)
    assert not any(trouble for t, trouble in troubles.items() if 2 < t < 24)
    assert (clips[0].bars.side, clips[-1].bars.side) == (20, 0)
