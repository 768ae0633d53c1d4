"""One scene gives one alarm, however it is delivered."""

import json

import av
import cv2
import numpy as np
import pytest

from plumewatch.runtime.bars import Bars, bars_of
from plumewatch.runtime.detections import overlap
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.images import resized
from plumewatch.runtime.recordings import Recording
from plumewatch.runtime.steadying import steadied
from plumewatch.service.ingest.frames import GreyConverter
from plumewatch.service.scan import scan_video
from plumewatch.simulator.video import Scenario, SimulatedCamera
from support.processes import plumewatch
from support.renderings import RENDERINGS, with_side_bars
from support.videos import encode, simulated, watch_pictures

LEAK, FPS = Scenario(3, leak_from_s=-1, optical_depth=0.25), 12.5
SCENE = SimulatedCamera(LEAK)(0)


@pytest.fixture(scope="module")
def pictures():
    return list(simulated(LEAK, 8, FPS))


@pytest.fixture(scope="module")
def plain(pictures, backend):
    (alarm,) = watch_pictures(pictures, FPS, backend).alarms["normal"]
    return alarm.frame / FPS, np.multiply(alarm.box, (320, 240) * 2)


def assert_same_alarm(plain, raised_s, box):
    assert raised_s == pytest.approx(plain[0], abs=1)
    assert np.abs(plain[1] - box).max() < 16


@pytest.mark.parametrize("name", RENDERINGS)
def test_every_rendering_gives_the_same_alarm(tmp_path, backend, pictures, plain, name):
    render, codec, pix_fmt, options = RENDERINGS[name]
    report = scan_video(encode(tmp_path / "a.mkv", map(render, pictures), codec, pix_fmt, FPS, options), backend)
    (alarm,), (height, width) = report.alarms, render(SCENE).shape[:2]
    bar = 240 * ("bars" in name)
    assert report.faults == []
    assert_same_alarm(
        plain, alarm.raised_s, np.subtract(alarm.box, (bar, 0) * 2) * ((320 / (width - 2 * bar), 240 / height) * 2)
    )


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_a_video_that_says_it_is_turned_is_read_upright(tmp_path, backend, pictures, plain, turns):
    turned = [np.rot90(picture, -turns).copy() for picture in pictures]
    video = encode(tmp_path / "a.mp4", turned, "libx264", "yuv420p", FPS, {"crf": "12"}, 90 * turns)
    (alarm,) = scan_video(video, backend).alarms
    assert_same_alarm(plain, alarm.raised_s, alarm.box)
    assert np.abs(next(Recording.of_video(video).pictures()) - SCENE.astype(float)).mean() < 3


@pytest.mark.parametrize("fps", [9, 30, 60])
def test_every_frame_rate_gives_the_same_alarm(backend, plain, fps):
    (alarm,) = watch_pictures(simulated(LEAK, 8, fps), fps, backend).alarms["normal"]
    assert_same_alarm(plain, alarm.frame / fps, np.multiply(alarm.box, (320, 240) * 2))


@pytest.mark.parametrize(
    ("suffix", "render"),
    [
        (".png", lambda p: p),
        (".TIF", lambda p: p.astype(np.uint16) + 7000),
        (".tiff", lambda p: p / np.float32(20) + 280),
    ],
    ids=["png", "16-bit tiff", "tiff in kelvin"],
)
def test_a_folder_of_frames_gives_the_same_alarm(tmp_path, pictures, plain, suffix, render):
    for number, picture in enumerate(pictures, 1):
        cv2.imwrite(tmp_path / f"frame {number}{suffix}", render(picture))
    (tmp_path / f"._frame 1{suffix}").write_text("left by macOS")
    (alarm,) = json.loads(plumewatch("scan", tmp_path, "--json", "--fps", FPS, check=True).stdout)["alarms"]
    assert_same_alarm(plain, alarm["raised_s"], alarm["box"])


def test_a_folder_with_a_broken_frame_or_no_frames_is_named(tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/1.png").write_text("no picture")
    scanned = plumewatch("scan", "broken", ".", "--fps", 25, cwd=tmp_path)
    assert (scanned.returncode, scanned.stdout) == (1, "")
    assert ["1.png: cannot be read" in scanned.stderr, "holds no frames" in scanned.stderr] == [True, True]


@pytest.mark.parametrize("name", ["narrow 16-bit", "rainbow palette"])
def test_training_reads_a_video_as_the_service_does(tmp_path, pictures, name):
    render, codec, pix_fmt, options = RENDERINGS[name]
    video = encode(tmp_path / "a.mkv", map(render, pictures[:9]), codec, pix_fmt, FPS, options)
    read = next(Recording.of_video(video).pictures(5))
    assert np.corrcoef(read.ravel(), pictures[5].ravel())[0, 1] > 0.97
    assert read.std() > 0.9 * pictures[5].std()


@pytest.mark.parametrize("palette", ["JET", "TURBO", "RAINBOW", "HOT", "INFERNO", "MAGMA", "PLASMA", "VIRIDIS"])
@pytest.mark.parametrize("seed", range(3))
def test_levels_rise_with_temperature_in_any_palette(palette, seed):
    scene = SimulatedCamera(Scenario(seed))(0)
    levels = GreyScale()(cv2.applyColorMap(scene, getattr(cv2, f"COLORMAP_{palette}")))
    assert np.corrcoef(levels.ravel(), scene.ravel())[0, 1] > 0.97


def test_bars_are_found_through_a_clock_and_a_black_sky_is_no_bar():
    barred = with_side_bars(SCENE)
    cv2.putText(barred, "12:00", (10, 60), 0, 2, 255, 3)
    assert bars_of(barred) == Bars(240, 0)
    assert bars_of(barred.T) == Bars(0, 240)
    cold_sky, lone_stack = SCENE.copy(), np.zeros_like(SCENE)
    cold_sky[:60], lone_stack[160:, 60:260] = 0, 200
    assert bars_of(cold_sky) == bars_of(lone_stack) == bars_of(np.zeros_like(SCENE)) == Bars()


@pytest.mark.parametrize("motion", ["pan", "shake"])
def test_steadying_takes_out_most_of_a_cameras_motion(motion):
    camera = SimulatedCamera(Scenario(3, distractors=False, extras=(motion,)))
    frames = [resized(camera(0.24 * index), 160, 120) for index in range(8)]
    assert np.std(steadied(frames), 0).mean() < 0.4 * np.std(frames, 0).mean()


def test_steadying_leaves_a_fixed_camera_alone_although_gas_and_people_move():
    camera = SimulatedCamera(Scenario(3, leak_from_s=-1, optical_depth=3, extras=("walker", "lingerer")))
    frames = [resized(camera(0.24 * index), 160, 120) for index in range(8)]
    assert np.array_equal(steadied(frames), frames)


@pytest.mark.parametrize("motion", ["pan", "shake"])
def test_a_moving_camera_finds_the_leak(backend, motion):
    scene = Scenario(3, leak_from_s=-1, optical_depth=0.25, extras=(motion,))
    (alarm,) = watch_pictures(simulated(scene, 10, FPS), FPS, backend).alarms["normal"]
    assert overlap(np.multiply(alarm.box, (320, 240) * 2), SimulatedCamera(scene).gas_box(alarm.frame / FPS)) > 0.5


@pytest.mark.parametrize("layout", ["yuv420p", "yuvj420p", "yuv422p", "yuvj444p"])
@pytest.mark.parametrize("color_range", [0, 1, 2])
def test_brightness_is_read_as_ffmpeg_reads_it(layout, color_range):
    levels = np.random.default_rng(0).integers(0, 256, (37, 51), np.uint8)
    picture = av.VideoFrame(51, 37, layout)
    for index, plane in enumerate(picture.planes):
        padded = np.full((plane.height, plane.line_size), 128, np.uint8)
        padded[:, : plane.width] = 128 if index else levels
        plane.update(padded)
    picture.color_range = color_range
    assert np.array_equal(GreyConverter().on_demand(picture)(), picture.to_ndarray(format="gray"))
