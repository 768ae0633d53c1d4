"""Frozen and still pictures, as real encoders deliver them."""

import cv2
import numpy as np
import pytest

from plumewatch.service.check import try_camera
from plumewatch.service.scan import scan_video
from plumewatch.simulator.video import CameraFault, FaultKind, Scenario
from support.videos import constant_rate, encode, simulated, through_h264, troubles_of, write_video


def test_a_still_scene_whose_noise_is_compressed_away_is_not_frozen(tmp_path, backend):
    frames = simulated(Scenario(11, distractors=False), 14)
    options = {"crf": "28", "g": "25", "preset": "veryfast"}
    report = scan_video(encode(tmp_path / "a.mp4", frames, "libx264", "yuv420p", options=options), backend)
    assert (report.faults, report.alarms) == ([], [])


@pytest.mark.parametrize(
    "options", [{"crf": "17"}, {"crf": "23", "g": "25"}, {"b": "1M", "g": "10"}, constant_rate(250)]
)
def test_a_freeze_is_a_fault_although_the_encoder_keeps_recoding_it(tmp_path, backend, options):
    frames = simulated(Scenario(11, faults=(CameraFault(FaultKind.FREEZE, 10, 24),)), 28)
    options = options | {"preset": "veryfast"}
    report = scan_video(encode(tmp_path / "a.mp4", frames, "libx264", "yuv420p", options=options), backend)
    (fault,) = report.faults
    assert (fault.reason, report.alarms) == ("frozen", [])
    assert 10 < fault.from_s < 18
    assert 24 < fault.to_s < 30


@pytest.mark.parametrize("kilobits", [60, 150])
def test_a_freeze_is_a_fault_although_its_recoding_is_as_noisy_as_the_camera(tmp_path, kilobits):
    frames = simulated(Scenario(11, faults=(CameraFault(FaultKind.FREEZE, 4, 44),)), 50)
    troubles = troubles_of(encode(tmp_path / "a.mp4", frames, "libx264", "yuv420p", options=constant_rate(kilobits)))
    assert set(troubles[25 * 34 : 25 * 44]) == {"frozen"}
    assert troubles[25 * 3] is troubles[-1] is None


def test_a_freeze_lasts_when_its_recoding_gets_noisier(tmp_path):
    frames = list(through_h264(simulated(Scenario(7, distractors=False), 10), 25, 17))
    options = constant_rate(150) | {"x264-params": "min-keyint=25:scenecut=0:nal-hrd=cbr:force-cfr=1"}
    video = encode(tmp_path / "a.mp4", frames + frames[-1:] * 750, "libx264", "yuv420p", options=options)
    troubles = troubles_of(video)
    assert set(troubles[troubles.index("frozen") :]) == {"frozen"}


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "options"),
    [("libx264", "yuv420p", constant_rate(150)), ("mjpeg", "yuvj420p", {"qmin": "8", "qmax": "8"})],
)
def test_faint_noise_that_often_codes_alike_is_no_freeze(tmp_path, codec, pix_fmt, options):
    frames = simulated(Scenario(14, distractors=False, grain_levels=0.4), 30, fps=12.5)
    assert "frozen" not in troubles_of(encode(tmp_path / "a.mkv", frames, codec, pix_fmt, 12.5, options))


@pytest.mark.parametrize("options", [{"crf": "17", "g": "50", "preset": "veryfast"}, constant_rate(150)])
def test_a_freeze_outlasts_a_new_connection_and_a_live_picture_ends_it(tmp_path, options):
    frames = list(simulated(Scenario(11, distractors=False), 14))
    videos = {"first": frames[:100] + frames[99:100] * 750, "again": frames[99:100] * 200, "live": frames[100:]}
    paths = [encode(tmp_path / f"{name}.mp4", videos[name], "libx264", "yuv420p", options=options) for name in videos]
    troubles = troubles_of(*paths)
    assert set(troubles[849:1050]) == {"frozen"}
    assert set(troubles[-25:]) == {None}


@pytest.mark.parametrize("frozen", [True, False])
def test_a_freeze_shows_over_connections_that_are_each_too_short_for_it(tmp_path, frozen):
    frames = list(simulated(Scenario(11, distractors=False), 0.04 if frozen else 50))
    parts = [frames * 250 if frozen else frames[250 * turn :][:250] for turn in range(5)]
    options = constant_rate(150)
    paths = [encode(tmp_path / f"{n}.mp4", part, "libx264", "yuv420p", options=options) for n, part in enumerate(parts)]
    assert "frozen" not in troubles_of(paths[0])
    assert set(troubles_of(*paths)[-500:]) == ({"frozen"} if frozen else {"starting", None})


def test_a_frozen_camera_may_come_back_with_less_noise(tmp_path):
    frozen = Scenario(11, distractors=False, grain_levels=4, faults=(CameraFault(FaultKind.FREEZE, 15, 17),))
    restarted = (frame // 2 for frame in simulated(Scenario(11, distractors=False, grain_levels=1), 10, fps=5))
    first = encode(tmp_path / "a.mkv", simulated(frozen, 17, fps=5), "ffv1", "gray", 5)
    troubles = troubles_of(first, encode(tmp_path / "b.mkv", restarted, "ffv1", "gray", 5))
    assert troubles[5 * 17 - 1] == "frozen"
    assert set(troubles[-5 * 8 :]) == {None}


@pytest.mark.parametrize(("frozen_s", "reason"), [(6, "frozen"), (0.1, "ok")])
def test_a_trial_waits_for_a_freeze_to_show(tmp_path, backend, frozen_s, reason):
    frames = simulated(Scenario(0, faults=(CameraFault(FaultKind.FREEZE, 0, frozen_s),)), 6)
    assert try_camera(write_video(tmp_path / "a.mp4", frames), backend.manifest).reason == reason


def test_a_looped_recording_is_no_freeze(tmp_path):
    frames = list(simulated(Scenario(11, distractors=False), 6)) * 5
    options = {"qp": "23", "g": "25", "preset": "veryfast"}
    assert "frozen" not in troubles_of(encode(tmp_path / "a.mp4", frames, "libx264", "yuv420p", options=options))


def test_gas_is_no_freeze_although_all_else_repeats_exactly(tmp_path):
    frames = list(simulated(Scenario(3, distractors=False, leak_from_s=-1, optical_depth=0.3, grain_levels=0), 24))
    change = cv2.blur(np.std(frames[::12], axis=0), (9, 9))
    gas = change > np.percentile(change, 99)
    frames = [np.where(gas, frame, frames[0]) for frame in frames]
    options = {"qp": "23", "g": "25", "preset": "veryfast"}
    assert "frozen" not in troubles_of(encode(tmp_path / "a.mp4", frames, "libx264", "yuv420p", options=options))
