import signal
import time
from collections import Counter

import httpx
import pytest
import trustme

from support.cluster import REDIS_PASSWORD, Redis, cluster, worker
from support.processes import Service, free_port, mediamtx, plumewatch, publisher, wait_for


def owners(service):
    return {camera["name"]: camera["worker"] for camera in service.get("cameras") if camera["quality"] == "good"}


@pytest.mark.long
def test_pictures_evidence_tests_and_settings_work_across_workers(tmp_path, leak_video, quiet_video):
    cameras = [{"name": "north", "url": leak_video}, {"name": "south", "url": quiet_video}]
    with cluster(tmp_path, cameras, "ab") as (service, _, _workers):
        service.http.headers["Authorization"] = f"Bearer {service.new_token('ada', 'admin')}"
        wait_for(lambda: sorted(owners(service).values()) == ["a", "b"])
        (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        assert (leak["camera"], service.camera("south")["leak"]) == ("north", False)
        assert service.get("status")["backend"] == "onnx-cpu"
        for name, at in owners(service).items():
            assert service.http.get(f"/api/v1/cameras/{name}/picture?view=enhanced").content[:2] == b"\xff\xd8"
            assert service.metric("clips_judged_total", camera=name, worker=at) > 0
        assert service.post("cameras/south/bump-test")["passed"]
        assert service.get("cameras/south/drift")[0]["now"]["contrast"] > 0

        wait_for(lambda: not service.get(f"alarms/{leak['id']}/evidence")["writing"])
        assert service.get(f"alarms/{leak['id']}/evidence")["evidence"]["complete"]
        assert service.http.get(f"/api/v1/alarms/{leak['id']}/evidence/plain.mp4").content[4:8] == b"ftyp"
        hiding = [{"box": [0, 0, 1, 0.79]}]
        assert [one["result"] for one in service.post("cameras/north/settings/replay", masks=hiding)["alarms"]] == [
            "lost"
        ]

        assert service.post("camera-trial", url=str(quiet_video))["width"] == 320
        service.post("cameras", name="west", url=str(quiet_video))
        service.http.patch("/api/v1/cameras/south/settings", json={"sensitivity": "high"}).raise_for_status()
        wait_for(lambda: service.camera("south")["threshold"] == 0.621 and "west" in owners(service))
        service.http.put("/api/v1/cameras/west/views/gate").raise_for_status()
        wait_for(lambda: service.camera("west")["view"] == "gate")
        service.http.delete("/api/v1/cameras/west").raise_for_status()
        wait_for(lambda: sum(one["cameras"] for one in service.get("health")["workers"]) == 2)
        assert [alarm["id"] for alarm in service.alarms(kind="leak")] == [leak["id"]]


def test_cameras_move_with_no_gap_at_a_join_or_a_stop_and_within_15_s_of_a_death(tmp_path, leak_video):
    names = [f"camera {number}" for number in range(4)]
    with mediamtx(tmp_path) as rtsp, publisher(leak_video, f"{rtsp}/a"):
        cameras = [{"name": name, "url": f"{rtsp}/a"} for name in names]
        with cluster(tmp_path, cameras, "a") as (service, _, workers), worker(service, "b") as second:

            def shared_as(**loads):
                return Counter(owners(service).values()) == loads

            wait_for(lambda: shared_as(a=2, b=2) and service.get("status")["alarm_count"] == 4)
            faults = service.get("status")["fault_count"]
            second.process.terminate()
            wait_for(lambda: shared_as(a=4))
            assert second.process.wait(20) == 0
            second.start()
            wait_for(lambda: shared_as(a=2, b=2))
            assert service.get("status")["fault_count"] == faults

            workers["a"].kill()
            wait_for(lambda: any(camera["reason"] == "no_worker" for camera in service.get("cameras")), 5)
            wait_for(lambda: {(c["worker"], c["score"] is None) for c in service.get("cameras")} == {("b", False)}, 12)
            time.sleep(7)
            assert [(alarm["state"], alarm["cleared_at"]) for alarm in service.alarms(kind="leak")] == [
                ("unacknowledged", None)
            ] * 4
            assert "Traceback" not in second.log.read_text() + service.log.read_text()


def test_a_leak_that_comes_and_goes_while_nothing_listens_arrives_with_its_evidence(tmp_path, leak_video, quiet_video):
    with mediamtx(tmp_path) as rtsp:
        cameras = [{"name": "north", "url": f"{rtsp}/a"}]
        with cluster(tmp_path, cameras, "a", alarms={"off_delay_s": 2}) as (service, server, workers):
            outbox = tmp_path / "data/workers/a"
            with publisher(quiet_video, f"{rtsp}/a"):
                wait_for(lambda: service.camera("north")["leak"] is False)
                server.process.send_signal(signal.SIGSTOP)
                wait_for(lambda: service.camera("north")["leak"] is None, 3)
                server.kill()
            with publisher(leak_video, f"{rtsp}/a"):
                # A slow start is a fault, which has evidence too.
                wait_for(lambda: any('"kind":"leak"' in piece.read_text() for piece in outbox.glob("evidence/0*")))
                assert (service.camera("north")["reason"], service.get("status")["leak"]) == ("no_worker", None)
                assert "redis" in [alarm["reason"] for alarm in service.alarms(kind="fault")]
                assert service.http.get("/readyz").status_code == 503
            with publisher(quiet_video, f"{rtsp}/a"):
                wait_for(lambda: len(list(outbox.glob("leaks/0*"))) == 2)
                service.__exit__()
                workers["a"].kill()
                workers["a"].start()
                server.start()
                service.__enter__()
                (leak,) = wait_for(lambda: service.alarms(kind="leak", state="returned_unacknowledged"))
                assert leak["raised_at"] < leak["cleared_at"] < leak["annunciated_at"]
                assert wait_for(lambda: service.get(f"alarms/{leak['id']}/evidence")["evidence"])["files"]
                wait_for(lambda: not list(outbox.glob("*/0*")) and service.camera("north")["leak"] is False)
                assert service.camera("north")["latched"]


def test_a_namesake_waits_and_workers_replace_one_another_after_redis_and_the_coordinator_die(tmp_path, quiet_video):
    with cluster(tmp_path, [{"name": name, "url": quiet_video} for name in "xy"], "ab") as (service, server, workers):
        wait_for(lambda: len(set(owners(service).values())) == 2)
        (tmp_path / "clone").mkdir()
        with worker(Service(tmp_path / "clone", [], cluster=server.settings), "a") as namesake:
            wait_for(lambda: "Another worker is named a" in namesake.log.read_text())
            assert "Watching" not in namesake.log.read_text()
        service.__exit__()
        server.kill()
        server.start()
        wait_for(lambda: all("has no coordinator" in one.log.read_text() for one in workers.values()))
        before = len(workers["a"].log.read_text())
        workers["b"].kill()
        wait_for(lambda: "Watching 2 camera(s)" in workers["a"].log.read_text()[before:], 15)


def test_a_second_coordinator_takes_nothing_and_reads_as_blind(tmp_path, quiet_video):
    cameras = [{"name": "north", "url": quiet_video}]
    (tmp_path / "other").mkdir()
    with cluster(tmp_path, cameras, "a") as (service, server, _):
        wait_for(lambda: service.camera("north")["leak"] is False)
        with Service(tmp_path / "other", [{"name": "south", "url": quiet_video}], cluster=server.settings) as other:
            wait_for(lambda: "redis" in [alarm["reason"] for alarm in other.alarms()])
            assert "another coordinator" in other.log.read_text()
            assert (service.camera("north")["leak"], other.camera("south")["leak"]) == (False, None)


def test_redis_is_used_over_tls_and_a_worker_answers_its_probes(tmp_path, quiet_video):
    authority, pem, ca, port = trustme.CA(), tmp_path / "redis.pem", tmp_path / "ca.pem", free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    tls = "--port", 0, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"
    with Redis(tmp_path, *tls, port_option="--tls-port") as server:
        settings = server.settings | {"url": f"rediss://127.0.0.1:{server.port}/3"}
        (tmp_path / "wary").mkdir()
        assert (
            "certificate verify failed"
            in plumewatch("check", Service(tmp_path / "wary", [], cluster=settings).config).stderr
        )
        service = Service(tmp_path, [{"name": "north", "url": quiet_video}], cluster=settings | {"ca_file": ca})
        with service, worker(service, "a", "--probes", f"127.0.0.1:{port}"):
            wait_for(lambda: service.camera("north")["leak"] is False)
            assert httpx.get(f"http://127.0.0.1:{port}/readyz").status_code == 200
            assert "another --name" in plumewatch("worker", service.config, "--name", "a").stderr
            server.kill()
            wait_for(lambda: httpx.get(f"http://127.0.0.1:{port}/readyz").status_code == 503)
            assert httpx.get(f"http://127.0.0.1:{port}/healthz").status_code == 200


@pytest.mark.parametrize(
    ("password", "options", "user", "message"),
    [
        ("", [], None, "has no password"),
        ("another password", [], None, "refuses the user or the password"),
        ("", ["--user", "pw", "on", f">{REDIS_PASSWORD}", "~*", "+@all"], "pw", "lets anyone in"),
    ],
    ids=["none", "wrong", "open beside the user"],
)
def test_a_redis_that_others_could_write_to_is_refused(tmp_path, password, options, user, message):
    with Redis(tmp_path, *options, password=password) as server:
        service = Service(tmp_path, [], cluster=server.settings | {"username": user})
        assert message in plumewatch("check", service.config).stderr
        with service:
            wait_for(lambda: message in service.log.read_text())
            assert REDIS_PASSWORD not in service.log.read_text()
