import json
import shutil
from base64 import b64decode
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from plumewatch.evaluation.alarm_figures import Raised, outcome
from plumewatch.evaluation.gallery import Mistake, illustrations
from plumewatch.evaluation.results import results
from plumewatch.evaluation.videos import Video
from plumewatch.runtime.clips import frames_needed
from plumewatch.runtime.recordings import Recording
from plumewatch.service.replay import pictures_at, watch_recording
from support.processes import plumewatch
from support.videos import counting_video


def test_evaluate_reports_by_split_and_tag_on_one_page(tmp_path):
    def simulate(name, *options):
        plumewatch("simulate", name, "--seconds", 12, "--fps", 10, *options, cwd=tmp_path, check=True)

    simulate("leaks/plain.mp4", "--seed", 3, "--leak-from", 1, "--labels")
    simulate("leaks/<b>unseen.mp4", "--seed", 9, "--leak-from", 1, "--labels", "--depth", 0.0001, "--band", "lwir")
    simulate("quiet/yard.mp4", "--seed", 11, "--no-leak", "--add", "rain")
    (tmp_path / "tags.csv").write_text("video,visibility,weather\nplain,clear,dry\n<b>unseen,vague,dry\nyard,,rain\n")
    evaluated = plumewatch("evaluate", "leaks", "quiet", "--tags", "tags.csv", "--every", 3, cwd=tmp_path)
    assert (evaluated.returncode, evaluated.stderr) == (
        0,
        "plumewatch: quiet: videos with no labels, taken as gas-free: 1\n",
    )
    assert "1 of 2 leaks found" in evaluated.stdout

    report = json.loads((tmp_path / "evaluation/report.json").read_text())
    overall, quiet = report["overall"], report["splits"]["quiet"]
    assert overall["clear"] > 5 > overall["vague"]
    assert overall["AP_ss"] >= overall["AP"] > overall["AP_ss_of_random_boxes"]
    assert 4 < overall["median_time_to_alarm_s"] < 7
    assert (quiet["AP"], quiet["false_alarms"], quiet["false_alarms_a_day"]) == (None, 0, 0)
    assert 3 * 86400 / 12 * 0.99 < quiet["false_alarms_a_day_at_most"] < 3 * 86400 / 9
    assert [report["tags"]["band"][band]["found"] for band in ("mwir", "lwir")] == [1, 0]
    assert report["tags"]["weather"]["rain"]["videos"] == 1
    assert (report["worst_errors"][0]["kind"], report["worst_errors"][0]["video"]) == ("missed leak", "<b>unseen")

    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "evaluation/report.html").as_uri())
        assert "missed leak: <b>unseen of leaks" in page.inner_text("body")
        assert page.locator("polyline").count() == 2
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)")[:2] == [320, 320]
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert "exists already" in plumewatch("evaluate", "quiet", cwd=tmp_path).stderr


def test_a_gas_free_video_that_is_cut_off_is_named(tmp_path):
    plumewatch("simulate", "whole.mp4", "--seconds", 12, "--fps", 10, "--no-leak", cwd=tmp_path, check=True)
    whole = (tmp_path / "whole.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    assert (
        "video cut ends after 6 s, before its stated length" in plumewatch("evaluate", "cut.mp4", cwd=tmp_path).stderr
    )


def test_damaged_frames_of_a_labelled_video_are_named_and_not_scored(tmp_path):
    plumewatch("simulate", "a.mp4", "--seconds", 8, "--fps", 10, "--labels", cwd=tmp_path, check=True)
    with av.open(tmp_path / "a.mp4") as video:
        packet = list(video.demux())[50]
    with (tmp_path / "a.mp4").open("r+b") as file:
        file.seek(packet.pos + 8)
        file.write(bytes(packet.size - 8))
    evaluated = plumewatch("evaluate", "a.xml", cwd=tmp_path, check=True)
    damaged = int(evaluated.stderr.partition("video a has damaged frames, which are not judged: ")[2])
    scored = json.loads((tmp_path / "evaluation/report.json").read_text())["overall"]["frames_scored"]
    assert 30 < scored <= 80 - 15 - damaged


def test_an_error_shows_its_own_frame_after_a_gap_in_the_timestamps(tmp_path):
    video = Video("a", Recording.of_video(counting_video(tmp_path / "gap.mp4", gap=30)))
    shown = illustrations([Mistake("false alarm", "a", video, frame, 1) for frame in (90, 0, 9000)], pictures_at)
    assert [len(addresses) for addresses in shown.values()] == [2, 2, 0]
    jpegs = [np.frombuffer(b64decode(pair[0].partition(",")[2]), np.uint8) for pair in shown.values() if pair]
    assert [cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE).mean() for jpeg in jpegs] == pytest.approx([180, 0], abs=2)


@pytest.mark.parametrize("name", ["gap.mp4", "gap.mkv"])
def test_a_gap_takes_its_time_and_no_scored_clip_spans_it(tmp_path, backend, name):
    video = Video("a", Recording.of_video(counting_video(tmp_path / name, gap=250)))
    video.gas = {frame: [] for frame in range(100)}
    (result,) = results({"a": [video]}, backend, watch_recording, 1, lambda _share: None)
    assert [judged.frame for judged in result.frames] == list(range(39 + frames_needed(backend.manifest, 25), 100))
    assert result.watched.seconds == pytest.approx(14, abs=0.15)

    box = (0.1, 0.1, 0.5, 0.5)
    watched = replace(result.watched, alarms={"normal": [Raised(60, box, 1)]})
    assert outcome(watched, "normal", {frame: [box] for frame in range(30, 100)}).delays_s == [pytest.approx(11.2)]
