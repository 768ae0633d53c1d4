import json
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from plumewatch.evaluation.datasets import read_dataset
from plumewatch.runtime.detections import overlap
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.frame_folders import places_in_video
from plumewatch.service.check import try_camera
from plumewatch.service.replay import watch_recording
from plumewatch.service.scan import scan_video
from plumewatch.simulator.video import CameraFault, FaultKind, Scenario
from support.processes import PLUMEWATCH, plumewatch, running, wait_for
from support.videos import encode, simulated, troubles_of, write_video


@pytest.fixture(scope="module")
def pictures():
    return list(simulated(Scenario(3, leak_from_s=2), 10, fps=12.5))


def scan_as_evaluated(path, backend, fps=None):
    """`evaluate` must judge the same clips, and raise the same alarms."""
    report, watched = scan_video(path, backend, fps), watch_recording(read_dataset(path, fps)[0].recording, backend)
    assert list(watched.judged_s) == report.judged_frames
    assert [round(alarm.score, 3) for alarm in watched.alarms["normal"]] == [alarm.score for alarm in report.alarms]
    assert sum(watched.judged_s.values()) <= watched.seconds
    return report


def test_simulate_then_scan_finds_the_leak_at_its_source(tmp_path):
    made = plumewatch("simulate", "a.mp4", "--seconds", 14, "--seed", 4, "--band", "lwir", "--bright", cwd=tmp_path)
    x, y = (int(part[2:]) for part in made.stdout.strip(".\n").split()[-2:])
    result = plumewatch("scan", "a.mp4", "--json", "--annotate", "out.mp4", cwd=tmp_path)
    report = json.loads(result.stdout)
    assert list(report) == ["source", "frames", "fps", "judged_frames", "faults", "detections", "alarms"]
    assert (result.returncode, report["frames"], report["fps"], report["faults"]) == (0, 350, 25, [])
    (alarm,) = report["alarms"]
    assert 5 < alarm["raised_s"] < 12
    assert overlap(alarm["box"], (x - 8, y - 8, x + 8, y + 8)) > 0
    with av.open(tmp_path / "out.mp4") as annotated:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in annotated.decode(video=0)]
    assert len(frames) == 350
    assert [(frame[..., 0] - frame[..., 1] > 100).any() for frame in (frames[100], frames[-1])] == [False, True]
    assert "1 leak alarm" in plumewatch("scan", "a.mp4", cwd=tmp_path).stdout


def test_gas_free_video_is_quiet_and_min_score_changes_only_the_listing(backend, quiet_video):
    usual, everything = scan_video(quiet_video, backend), scan_video(quiet_video, backend, min_score=0)
    assert usual.alarms == everything.alarms == usual.faults == []
    assert len(everything.detections) > len(usual.detections)


def test_damaged_packets_are_a_fault_up_to_the_next_key_frame_and_no_alarm(tmp_path, backend):
    clean = encode(
        tmp_path / "a.ts", simulated(Scenario(11), 14), "libx264", "yuv420p", options={"g": "25", "qp": "17"}
    )
    content = clean.read_bytes()
    middle = len(content) // 188 // 2 * 188
    (tmp_path / "b.ts").write_bytes(content[:middle] + content[middle + 188 * 40 :])
    report = scan_as_evaluated(tmp_path / "b.ts", backend)
    assert ([fault.reason for fault in report.faults], report.alarms) == (["damaged"], [])
    assert report.judged_frames[-1] > 320


def test_a_whole_frame_that_a_transport_stream_lost_is_damage(tmp_path, pictures):
    clean = encode(tmp_path / "a.ts", pictures, "libx264", "yuv420p", options={"qp": "20", "g": "25", "bf": "0"})
    with av.open(clean) as video:
        starts = [packet.pos for packet in video.demux()]
    content = clean.read_bytes()
    (tmp_path / "b.ts").write_bytes(content[: starts[55]] + content[starts[56] :])
    assert set(troubles_of(tmp_path / "b.ts")[55:74]) == {"damaged"}
    assert len(troubles_of(tmp_path / "b.ts")) == len(pictures) - 1


def test_timestamps_that_go_back_lose_nothing(tmp_path, backend, pictures):
    halves = [encode(tmp_path / f"{n}.ts", pictures[n : n + 63], "libx264", "yuv420p", 12.5) for n in (0, 63)]
    (tmp_path / "joined.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    report = scan_as_evaluated(tmp_path / "joined.ts", backend)
    assert (report.frames, len(report.alarms)) == (125, 1)


def test_a_gap_in_a_recording_is_a_fault_and_later_times_stay_true(tmp_path, backend):
    whole = write_video(tmp_path / "whole.mkv", simulated(Scenario(11), 30, fps=5), fps=5)
    with av.open(whole) as source, av.open(tmp_path / "gap.mkv", "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.pts is not None and not 8 <= packet.pts * packet.time_base < 22:
                packet.stream = stream
                out.mux(packet)
    (fault,) = scan_as_evaluated(tmp_path / "gap.mkv", backend).faults
    assert (fault.from_s, fault.to_s) == (7.8, 23.2)


def test_missing_and_broken_frames_of_a_folder_are_faults_and_later_times_stay_true(tmp_path, backend, pictures):
    for number, picture in enumerate(pictures):
        cv2.imwrite(tmp_path / f"cam2_{number + 50 * (number >= 30)}.png", picture)
    assert len(scan_as_evaluated(tmp_path, backend, 12.5).faults) == 1
    (tmp_path / "cam2_175.png").touch()
    with pytest.raises(UserError, match=r"cam2_175\.png: cannot be read"):
        watch_recording(read_dataset(tmp_path)[0].recording, backend)
    report = scan_video(tmp_path, backend, 12.5)
    (gap, broken), (alarm,) = report.faults, report.alarms
    assert gap.from_s <= 2.4 < 6.4 < gap.to_s < alarm.raised_s
    assert (broken.reason, broken.to_s) == ("damaged", 14.08)
    cv2.imwrite(tmp_path / "thumbnail.png", pictures[0])
    with pytest.raises(UserError, match=r"thumbnail\.png: is not named like"):
        scan_video(tmp_path, backend)


def test_a_broken_first_frame_is_damage(tmp_path, backend, pictures):
    (tmp_path / "0.png").touch()
    for number, picture in enumerate(pictures[:30], 1):
        cv2.imwrite(tmp_path / f"{number}.png", picture)
    assert scan_video(tmp_path, backend, 12.5).faults[0].reason == "damaged"


def test_a_frame_past_the_limit_is_refused(tmp_path, backend):
    cv2.imwrite(tmp_path / "1.png", np.zeros((6001, 6000), np.uint8))
    with pytest.raises(UserError, match="36 megapixels"):
        scan_video(tmp_path, backend)


@pytest.mark.parametrize(
    ("names", "places"),
    [
        ("f5 f10 f15 f30 f35", [0, 1, 2, 5, 6]),
        ("0ms 33ms 67ms 100ms 200ms", [0, 1, 2, 3, 6]),
        ("120058 120059 120100 120101", [0, 1, 2, 3]),
        ("20270104_093058250 20270104_093059250 20270104_093100250", [0, 1, 2]),
        ("10001 10002 10003 10006", [0, 1, 2, 5]),
        ("00000001 00000002 00000003 00000006", [0, 1, 2, 5]),
        ("a_8 a_9 b_0 b_5", [0, 1, 2, 3]),
        ("1 2 last", [0, 1, 2]),
        ("7", [0]),
    ],
)
def test_only_a_count_of_frames_has_gaps(names, places):
    assert places_in_video([Path(f"{name}.png") for name in names.split()]) == places


def test_fps_overrides_a_wrong_rate(tmp_path, backend):
    path = write_video(tmp_path / "a.mp4", simulated(Scenario(3, leak_from_s=-1), 20, fps=1), fps=25)
    report = scan_as_evaluated(path, backend, fps=1)
    assert (report.judged_frames, len(report.alarms)) == (list(range(7, 20)), 1)


def test_bad_files_are_named_and_do_not_stop_the_rest(tmp_path, pictures):
    whole = encode(tmp_path / "whole.avi", pictures, "mjpeg", "yuvj420p", 12.5, {"qmax": "3"}).read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("not a video\n" * 100)
    (tmp_path / "notes.txt").write_text("not a video\n" * 9000)
    write_video(tmp_path / "short.mp4", pictures[:10], 12.5)
    causes = {
        "gone.mp4": "No such file",
        "empty.mp4": "empty",
        "notes.mp4": "not a video",
        "notes.txt": "not a video",
        "cut.avi": "ends before its stated length",
        "short.mp4": "Too little could be judged",
    }
    result = plumewatch("scan", "--json", *causes, "whole.avi", cwd=tmp_path)
    assert result.returncode == 1
    for (name, cause), line in zip(causes.items(), result.stderr.splitlines(), strict=True):
        assert line.startswith(f"plumewatch: {name}: ")
        assert cause in line
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert [report["source"] for report in reports] == [*causes, "whole.avi"]
    assert len(reports[-1]["alarms"]) == 1


@pytest.mark.parametrize("scenario", [Scenario(11), Scenario(11, faults=(CameraFault(FaultKind.BLANK, 0, 9),))])
def test_a_video_that_could_not_have_alarmed_does_not_read_as_clear(tmp_path, scenario):
    video = write_video(tmp_path / "a.mp4", simulated(scenario, 4))
    assert ": NOT JUDGED" in plumewatch("scan", video).stdout


def test_videos_of_one_name_are_each_annotated(tmp_path, pictures):
    videos = [write_video(tmp_path / camera / "0800.mp4", pictures, 12.5) for camera in "ab"]
    assert plumewatch("scan", *videos, "--annotate", tmp_path / "out").returncode == 0
    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["0800.1.annotated.mp4", "0800.2.annotated.mp4"]


def test_an_interrupted_video_is_not_left_behind(tmp_path, pictures):
    def interrupted():
        yield from pictures
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", interrupted())
    assert not list(tmp_path.iterdir())


def test_a_scan_that_is_told_to_stop_leaves_no_unfinished_video(tmp_path, quiet_video):
    with running(PLUMEWATCH, "scan", quiet_video, "--annotate", tmp_path / "a.mp4") as process:
        wait_for(lambda: any(path.stat().st_size for path in tmp_path.iterdir()))
        process.terminate()
        assert process.wait(20) == 130
    assert not list(tmp_path.iterdir())


def test_annotate_never_overwrites(quiet_video):
    size = quiet_video.stat().st_size
    assert "exists already" in plumewatch("scan", quiet_video, "--annotate", quiet_video).stderr
    assert quiet_video.stat().st_size == size


@pytest.mark.long
def test_the_score_on_real_footage(shared):
    command = [sys.executable, shared / "footage/score.py", "--", PLUMEWATCH, "scan", "--json", "--min-score", "0.05"]
    score = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert score["found"] == score["leaks"]
    assert not any(score[name] for name in ("false_alarms", "moving_false_alarms", "misplaced_alarms", "repeat_alarms"))
    assert score["unwatched"] == []
    assert score["recall_at_1pct"] > 0.95


def test_a_picture_past_the_limit_is_refused_by_scan_and_as_a_camera(tmp_path, backend):
    video = encode(tmp_path / "a.avi", [np.zeros((4800, 8000), np.uint8)] * 2, "mjpeg", "yuvj420p")
    assert "over the limit of 36 megapixels" in plumewatch("scan", video).stderr
    assert try_camera(video, backend.manifest).reason == "too_large"


def test_a_text_file_is_no_camera(tmp_path, backend):
    (tmp_path / "notes.txt").write_text("not a video\n" * 9000)
    assert try_camera(tmp_path / "notes.txt", backend.manifest).reason == "no_such_stream"
