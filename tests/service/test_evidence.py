import shutil
import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import av
import numpy as np
import pytest

from plumewatch.alarms.lifecycle import Judge
from plumewatch.alarms.records import Outcome, Verdict
from plumewatch.service.config import Config, EvidenceConfig
from plumewatch.service.evidence import recorder, rendering
from plumewatch.service.evidence.rendering import render
from plumewatch.service.evidence.store import Evidence, EvidenceStore
from plumewatch.service.ingest.frames import decoded_frames
from plumewatch.service.ingest.tape import Tape
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.station.messages import Subject
from plumewatch.simulator.video import Scenario, SimulatedCamera
from support.processes import wait_for
from support.site import GAS
from support.videos import encode, simulated


def taped(*connections, alarm_s):
    """Each connection is a video and the time at which it starts."""
    tape, take = Tape(), None
    for video, start_s in connections:
        with av.open(video) as container:
            for frame in decoded_frames(container):
                if not take and start_s + frame.time_s > alarm_s:
                    take = tape.take(alarm_s + 10)
                tape.add(start_s + frame.time_s, frame.packets)
    return take or tape.take(alarm_s + 10)


def played(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        return np.array([frame.to_ndarray(format="gray") for frame in container.decode(stream)]), stream.average_rate


@pytest.mark.parametrize(
    ("codec", "layout", "fps"),
    [("libx264", "yuv420p", 25), ("libx265", "yuv420p", 9), ("mjpeg", "yuvj420p", 1), ("ffv1", "gray", 60)],
)
def test_a_clip_runs_from_10_s_before_to_10_s_after(tmp_path, codec, layout, fps):
    clock = (np.full((48, 64), 20 + 5 * index // fps, np.uint8) for index in range(36 * fps))
    video = encode(tmp_path / "camera.mkv", clock, codec, layout, fps)
    extent = render(taped((video, 0), alarm_s=22), 22, None, tmp_path)
    frames, rate = played(tmp_path / "plain.mp4")
    assert extent == pytest.approx((20, 10), abs=1.01)
    assert len(frames) / rate == pytest.approx(extent.seconds, abs=0.01)
    assert (frames[[0, -1]].mean((1, 2)) - 20) / 5 == pytest.approx([12, 32], abs=0.7)
    enhanced, rate = played(tmp_path / "enhanced.mp4")
    assert len(enhanced) / rate == pytest.approx(extent.seconds, abs=0.2)


def test_a_clip_spans_a_reconnect_at_another_size_and_shows_the_gap(tmp_path):
    first, second = (
        encode(tmp_path / f"{side}.mkv", np.full((60, side, side), 200, np.uint8), "libx264", "yuv420p", 10)
        for side in (64, 96)
    )
    assert render(taped((first, 0), (second, 12), alarm_s=9), 9, None, tmp_path).seconds == pytest.approx(18, abs=0.4)
    frames = played(tmp_path / "plain.mp4")[0]
    assert (frames.mean((1, 2))[[30, 90, 150]] > 100).tolist() == [True, False, True]
    assert render(taped((first, 0), alarm_s=99), 99, None, tmp_path) is None


def test_the_enhanced_clip_shows_a_plume_that_the_plain_one_hardly_does(tmp_path):
    scenario = Scenario(3, leak_from_s=-1, optical_depth=0.06, distractors=False)
    video = encode(tmp_path / "a.mkv", simulated(scenario, 8), "libx264", "yuv420p", options={"crf": "15"})
    render(taped((video, 0), alarm_s=13), 13, None, tmp_path)
    x1, y1, x2, y2 = SimulatedCamera(scenario).gas_box(5)
    plain, enhanced = (played(tmp_path / f"{name}.mp4")[0].std(0) for name in ("plain", "enhanced"))
    assert enhanced[y1:y2, x1:x2].max() > 8 * plain[y1:y2, x1:x2].max()
    assert enhanced[y1:y2, x1:x2].max() > 3 * np.median(enhanced)


def test_retention_spares_confirmed_and_open_leaks_and_takes_faults_first(site):
    for _ in range(4):
        site.run(5, GAS)
        site.run(31, [])
    site.run(10, None)
    site.act(1, Judge(Verdict(by="olga", at=site.now(), outcome=Outcome.CONFIRMED_LEAK)))
    site.acknowledge(3)
    site.acknowledge(4)
    store = EvidenceStore(site.folder / "evidence")
    evidence = Evidence(complete=True, files=["plain.mp4"], seconds=20, alarm_at_s=10, settings={})
    for alarm in map(site.desk.alarm, range(1, 6)):
        store.publish(alarm, evidence, {"plain.mp4": bytes(1_000_000)})

    def swept(days=0, **limits):
        fresh = EvidenceStore(site.folder / "evidence")
        fresh.take_stock()
        fits = fresh.sweep(EvidenceConfig(**limits), site.now() + timedelta(days), site.desk.history.alarm)
        return fits, [number for number in range(1, 6) if fresh.read(site.desk.alarm(number))]

    assert swept(days=89) == (True, [1, 2, 3, 4, 5])
    assert swept(most_gb=0.0035) == (True, [1, 2, 4])
    assert swept(days=91) == (True, [1, 2])
    assert swept(days=9999, most_gb=1e-9) == (False, [1, 2])


@pytest.fixture
def recording(tmp_path):
    """A function that gives a recorder an alarm, and what it has written."""
    tape, parcels, stop = Tape(), [], threading.Event()
    with av.open(encode(tmp_path / "a.mkv", np.zeros((20, 48, 64), np.uint8), "libx264", "yuv420p", 10)) as container:
        for frame in decoded_frames(container):
            tape.add(time.monotonic() - 3 + frame.time_s, frame.packets)
    writer = recorder.EvidenceRecorder(tmp_path, {}, parcels.append)
    threading.Thread(target=writer.run, args=[stop], daemon=True).start()

    def alarm(kind):
        writer.record(Subject(camera="north", kind=kind, raised_at=datetime.now(UTC), region=None), tape, {})

    yield alarm, parcels
    stop.set()


def test_a_draft_that_a_kill_left_behind_does_not_block_the_next_evidence(tmp_path, recording):
    (tmp_path / "draft").mkdir()
    (tmp_path / "draft/plain.mp4").write_text("half")
    alarm, parcels = recording
    alarm("leak")
    assert (len(wait_for(lambda: parcels)[0].files), parcels[0].evidence.complete) == (4, False)


def test_a_leaks_evidence_interrupts_a_faults_which_is_written_afterwards(recording, monkeypatch):
    (alarm, parcels), leaks, real = recording, ["leak"], rendering.enhanced

    def with_a_leak_meanwhile(*pictures):
        if leaks:
            alarm(leaks.pop())
        return real(*pictures)

    monkeypatch.setattr(recorder, "AFTER_S", 0)
    monkeypatch.setattr(rendering, "enhanced", with_a_leak_meanwhile)
    alarm("fault")
    wait_for(lambda: len(parcels) == 3)
    assert parcels[0].subject.kind == "leak"
    assert [len(parcel.files) for parcel in parcels if parcel.subject.kind == "fault"] == [4]


def test_evidence_that_is_stuck_or_refused_delays_no_alarm_and_is_written_later(
    tmp_path, backend, leak_video, monkeypatch
):
    unstuck, free = threading.Event(), SimpleNamespace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: unstuck.wait() and free)
    monkeypatch.setattr(recorder, "_RETRY_S", 0.5)
    monkeypatch.setattr(recorder, "AFTER_S", 2)
    cameras = [{"name": "north", "url": str(leak_video)}, {"name": "off", "url": "rtsp://127.0.0.1:1/a"}]
    config = Config.model_validate({"data_dir": tmp_path, "alarms": {"fault_delay_s": 1}, "cameras": cameras})
    with Pipeline(config, backend) as pipeline:

        def alarm(**wanted):
            alarms = pipeline.plant.overview()[2]
            return next((one for one in alarms if wanted.items() <= vars(one).items()), None)

        leak = wait_for(lambda: alarm(kind="leak"))
        time.sleep(3)
        assert pipeline.plant.cameras()[0].quality == "good"
        unstuck.set()
        assert wait_for(lambda: alarm(reason="evidence")).camera is None
        free.free = 10**12
        evidence = wait_for(lambda: not pipeline.evidence_waiting() and pipeline.evidence.store.read(leak))
        assert (evidence.complete, len(evidence.files)) == (True, 4)
        assert evidence.settings["weights_sha256"] == backend.manifest.sha256["weights.safetensors"]
        assert pipeline.evidence.store.read(alarm(camera="off")).files == []
        wait_for(lambda: not alarm(reason="evidence").standing)
