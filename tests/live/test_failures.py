"""Failures that others have reported of cameras and of services like this one."""

import gc
import itertools
import resource
import socket
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import av
import numpy as np
import psutil
import pytest
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from plumewatch.alarms.reasons import Reason
from plumewatch.service.ingest import reader
from plumewatch.service.ingest.framing import Framing
from plumewatch.service.ingest.tape import Tape
from plumewatch.simulator.video import Scenario
from support.processes import Service, free_port, mediamtx, next_message, publisher, wait_for
from support.renderings import RENDERINGS
from support.videos import encode, simulated

FPS, SECONDS = 8, 24
FILLER = bytes.fromhex("000000030cff80")
H264 = {"crf": "15", "g": str(FPS), "preset": "ultrafast"}
H265 = {"crf": "15", "preset": "ultrafast", "x265-params": f"log-level=none:keyint={FPS}:bframes=0:repeat-headers=1"}


@pytest.fixture(scope="module")
def gas():
    return list(simulated(Scenario(3, leak_from_s=-1, distractors=False), SECONDS, FPS))


@pytest.fixture(scope="module")
def air():
    return list(simulated(Scenario(11), SECONDS, FPS))


def h264(path, pictures, fps=FPS, **options):
    return encode(path, pictures, "libx264", "yuv420p", fps, H264 | options)


def remuxed(video, out, change=bytes, with_sound=False):
    with av.open(video) as source, av.open(out, "w") as target:
        sound = target.add_stream("pcm_mulaw", 8000, layout="mono") if with_sound else None
        stream = target.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(packet for packet in source.demux() if packet.dts is not None):
            if sound:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 // FPS), np.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 8000, index * 8000 // FPS
                target.mux(sound.encode(silence))
            copy = av.Packet(change(packet) if index % (8 * FPS) == 6 * FPS + 3 else bytes(packet))
            copy.pts, copy.dts, copy.time_base, copy.stream = packet.pts, packet.dts, packet.time_base, stream
            copy.is_keyframe = packet.is_keyframe
            target.mux(copy)
    return out


def served(stack, folder, videos, **settings):
    rtsp = stack.enter_context(mediamtx(folder))
    for name, video in videos.items():
        stack.enter_context(publisher(video, f"{rtsp}/{name}", loop_from_s=time.monotonic(), jumps=name == "jumping"))
    return stack.enter_context(
        Service(folder, [{"name": name, "url": f"{rtsp}/{name}"} for name in videos], **settings)
    )


def test_every_kind_of_stream_gives_the_plain_ones_alarm(tmp_path, gas):
    names = {"black-hot": "black-hot", "rainbow": "rainbow palette", "bars": "1080p with side bars"}
    videos = {
        name: h264(tmp_path / f"{name}.mkv", map(RENDERINGS[kind][0], gas[: 12 * FPS])) for name, kind in names.items()
    }
    videos["plain"] = videos["jumping"] = h264(tmp_path / "plain.mkv", gas)
    videos["sound"] = remuxed(videos["plain"], tmp_path / "sound.mov", with_sound=True)
    videos["h265"] = encode(tmp_path / "h265.mkv", gas, "libx265", "yuv420p", FPS, H265)
    videos["mjpeg"] = encode(
        tmp_path / "mjpeg.mkv",
        gas,
        "mjpeg",
        "yuvj420p",
        FPS,
        {"qmax": "3", "threads": "1", "huffman": "default", "force_duplicated_matrix": "1"},
    )
    videos["odd"] = encode(tmp_path / "odd.mkv", (one[:-1, :-1].copy() for one in gas), "libx264", "yuv444p", FPS, H264)
    narrow = ((one.astype(np.uint16) + 1500) * 16 for one in gas)
    videos["narrow"] = encode(tmp_path / "narrow.mkv", narrow, "libx265", "gray12le", FPS, H265 | {"crf": "0"})
    with ExitStack() as stack:
        service = served(stack, tmp_path, videos)
        wait_for(lambda: all(camera["leak"] for camera in service.get("cameras")), 60)
        time.sleep(9)
        alarms = service.alarms(kind="leak")
        assert sorted(alarm["camera"] for alarm in alarms) == sorted(videos)
        centres = {alarm["camera"]: np.reshape(alarm["region"], (2, 2)).mean(0) for alarm in alarms}
        assert max(np.abs(centre - centres["plain"]).max() for centre in centres.values()) < 0.12
        assert service.camera("jumping")["data_age_s"] < 2.5


def test_a_shutter_a_still_scene_and_lost_packets_raise_no_alarm(tmp_path, air):
    shutter = [air[index - index % (12 * FPS) + min(index % (12 * FPS), 10 * FPS)] for index in range(len(air))]
    still = simulated(Scenario(11, distractors=False), SECONDS, FPS)
    videos = {
        "shutter": h264(tmp_path / "a.mkv", shutter),
        "still": h264(tmp_path / "b.mkv", still, crf="28", preset="veryfast"),
    }
    whole = h264(tmp_path / "c.mkv", air, threads="1")
    videos["lossy"] = remuxed(whole, tmp_path / "d.mkv", lambda packet: (200).to_bytes(4) + bytes(packet)[4:204])
    videos["skipping"] = remuxed(whole, tmp_path / "e.mkv", lambda _packet: FILLER)
    with ExitStack() as stack:
        service, reasons = served(stack, tmp_path, videos), {name: [] for name in videos}
        wait_for(lambda: service.get("status")["leak"] is False)
        faults, until_s = service.get("status")["fault_count"], time.monotonic() + 18
        while time.monotonic() < until_s:
            for camera in service.get("cameras"):
                reasons[camera["name"]].append(camera["reason"])
            time.sleep(0.1)
        assert (service.get("status")["alarm_count"], service.get("status")["fault_count"]) == (0, faults)
        assert ("frozen" in reasons["shutter"], "frozen" in reasons["still"]) == (True, False)
        assert "ok" in itertools.dropwhile("damaged".__ne__, reasons["lossy"])


def test_a_camera_that_returns_in_another_size_rate_and_codec_keeps_its_zones(tmp_path, gas):
    first = h264(tmp_path / "a.mkv", simulated(Scenario(3, leak_from_s=999, distractors=False), SECONDS, FPS))
    second = encode(tmp_path / "b.mkv", map(RENDERINGS["640x512"][0], gas[::2]), "libx265", "yuv420p", FPS / 2, H265)
    zones = [{"equipment": "left", "box": [0, 0, 0.1, 1]}, {"equipment": "V-1", "box": [0.1, 0, 1, 1]}]
    with mediamtx(tmp_path) as rtsp, Service(tmp_path, [{"name": "a", "url": f"{rtsp}/a", "zones": zones}]) as service:
        with publisher(first, f"{rtsp}/a"):
            wait_for(lambda: service.camera("a")["leak"] is False)
        with publisher(second, f"{rtsp}/a"):
            (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        assert leak["equipment"] == "V-1"
        assert leak["box"] == pytest.approx(np.multiply(leak["region"], (640, 512) * 2), abs=0.1)


def start_reader(url, manifest, stop, **handlers):
    silent = dict.fromkeys(("frame", "trouble", "clip", "disconnected"), lambda *_: None)
    listener = SimpleNamespace(tape=Tape(), framing=Framing(), resting=False, **silent | handlers)
    (thread := threading.Thread(target=reader.watch_camera, args=(url, manifest, listener, stop), daemon=True)).start()
    return thread


def test_a_reader_that_is_slower_than_its_camera_builds_up_no_delay(tmp_path, backend, quiet_video):
    stop, ages_s, troubles = threading.Event(), [], []
    with mediamtx(tmp_path) as rtsp, publisher(quiet_video, f"{rtsp}/a"):
        handlers = {"frame": lambda _: time.sleep(0.07), "trouble": troubles.append}
        start_reader(
            f"{rtsp}/a", backend.manifest, stop, clip=lambda _, at_s: ages_s.append(time.monotonic() - at_s), **handlers
        )
        wait_for(lambda: troubles.count(Reason.LAGGING) >= 2)
        stop.set()
    assert 1 < max(ages_s) < 4


@pytest.mark.long
def test_thousands_of_reconnects_leave_threads_descriptors_and_memory_flat(tmp_path, backend, air, monkeypatch):
    monkeypatch.setattr(reader, "_FIRST_RETRY_S", 0)
    process, video = psutil.Process(), h264(tmp_path / "a.mkv", (one[::4, ::4].copy() for one in air), 25, g="2")

    def hang_up(_still):
        raise reader.StreamError(Reason.DOWN)

    def after_reconnects(count):
        stop, troubles = threading.Event(), []
        threads = [
            start_reader(f"{rtsp}/a", backend.manifest, stop, frame=hang_up, trouble=troubles.append) for _ in range(40)
        ]
        wait_for(lambda: troubles.count(Reason.DOWN) >= count, 120)
        stop.set()
        for thread in threads:
            thread.join()
        gc.collect()
        return process.num_threads(), process.num_fds(), process.memory_info().rss / 1e6

    with mediamtx(tmp_path) as rtsp, publisher(video, f"{rtsp}/a", loop_from_s=time.monotonic()):
        time.sleep(2)
        before, after = after_reconnects(300), after_reconnects(2000)
    assert np.all(np.subtract(after, before) <= (0, 0, 20))


def down(*names):
    return [{"name": name, "url": f"rtsp://127.0.0.1:{free_port()}/a"} for name in names]


def test_a_websocket_client_that_stops_reading_is_dropped_and_delays_nobody(tmp_path):
    with Service(tmp_path, down("a"), alarms={"fault_delay_s": 300}) as service, socket.socket() as deaf:
        protocol = ClientProtocol(parse_uri(f"ws{service.url[4:]}/api/v1/events"))
        (request := protocol.connect()).headers.update(service.headers)
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.connect(("127.0.0.1", urlsplit(service.url).port))
        deaf.sendall(request.serialize())

        def is_connected():
            return any(one.raddr == deaf.getsockname() for one in psutil.Process(service.process.pid).net_connections())

        wait_for(is_connected)
        alarm = service.post("cameras/a/test-alarm", seconds=999)
        # Each event has the whole alarm, so these are 10 MB, which no buffer holds.
        for _ in range(100):
            service.post(f"alarms/{alarm['id']}/notes", text="x" * 2000)
        with service.events() as events:
            service.post(f"alarms/{alarm['id']}/acknowledge")
            assert next_message(events, timeout_s=5)["type"] == "acknowledged"
        wait_for(lambda: not is_connected(), 60)


def test_a_removed_cameras_metrics_go_with_it(tmp_path):
    with Service(tmp_path, down("north", "south")) as service:
        admin = {"Authorization": f"Bearer {service.new_token('ada', 'admin')}"}
        assert 'disconnects_total{camera="south"}' in service.http.get("/metrics").text
        service.http.delete("/api/v1/cameras/south", headers=admin).raise_for_status()
        time.sleep(1)
        assert [name in service.http.get("/metrics").text for name in ("north", "south")] == [True, False]


def test_while_no_file_can_be_written_alarms_go_out_with_a_fault_and_are_kept_later(tmp_path, leak_video):
    service = Service(tmp_path, [{"name": "north", "url": leak_video}])
    with service:
        process = psutil.Process(service.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        wait_for(lambda: {"journal", "evidence"} <= {alarm["reason"] for alarm in service.alarms(kind="fault")})
        leak = service.post(f"alarms/{leak['id']}/acknowledge")
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_for(lambda: not service.get("status")["fault"])
    with service:
        assert service.alarms(kind="leak") == [leak]
        assert service.get(f"alarms/{leak['id']}/evidence")["evidence"]["files"]
