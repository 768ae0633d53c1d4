import json
import signal

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support.processes import Service, free_port, next_message, plumewatch, wait_for


def alarming_service(folder, leak_video):
    """Four alarms within seconds: one leak, and three cameras that are down."""
    down = [{"name": f"off {n}", "url": f"rtsp://127.0.0.1:{free_port()}/a"} for n in range(3)]
    return Service(folder, [{"name": "north", "url": leak_video}, *down], alarms={"on_delay_s": 1, "fault_delay_s": 2})


@pytest.fixture(scope="module")
def service(tmp_path_factory, leak_video):
    with alarming_service(tmp_path_factory.mktemp("service"), leak_video) as service:
        wait_for(lambda: len(service.alarms()) == 4)
        yield service


@pytest.fixture
def anonymous(service):
    with httpx.Client(base_url=service.url) as client:
        yield client


def test_a_poller_may_send_its_token_as_the_basic_password(service, anonymous):
    assert anonymous.get("/metrics").headers["www-authenticate"].startswith("Basic")
    assert anonymous.get("/metrics", auth=("any", service.token)).status_code == 200


def test_a_viewer_cannot_acknowledge_and_a_revoked_token_ends_at_once(service, anonymous):
    headers = {"Authorization": f"Bearer {service.new_token('wall', 'viewer')}"}
    assert anonymous.post("/api/v1/alarms/1/acknowledge", headers=headers).status_code == 403
    assert anonymous.post("/signin", headers=headers).status_code == 204
    assert anonymous.get("/api/v1/status").status_code == 200
    assert "wall\tviewer" in plumewatch("token", "list", "--config", service.config).stdout
    with service.events(additional_headers=headers) as events:
        plumewatch("token", "revoke", "wall", "--config", service.config, check=True)
        with pytest.raises(ConnectionClosed, match="revoked"):
            next_message(events, lambda message: False)
    assert anonymous.get("/api/v1/status", headers=headers).status_code == 401
    assert anonymous.get("/api/v1/status").status_code == 401


def test_another_site_cannot_use_the_cookie(service, anonymous):
    cookie = anonymous.post("/signin", headers=service.headers).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    for headers, status in [({"Origin": "http://127.0.0.1:1"}, 403), ({}, 403), ({"Origin": service.url}, 200)]:
        assert anonymous.post("/api/v1/alarms/2/acknowledge", headers=headers).status_code == status
    as_browser = {"Cookie": cookie.partition(";")[0]}
    with pytest.raises(InvalidStatus), service.events(additional_headers=as_browser, origin="http://127.0.0.1:1"):
        pass
    with service.events(additional_headers=as_browser, origin=service.url) as events:
        assert next_message(events, bool)["type"] == "snapshot"


def test_alarms_page_from_newest_to_oldest(service):
    first = service.get("alarms", limit=3)
    second = service.get("alarms", limit=3, cursor=first["next"])
    assert [alarm["id"] for alarm in first["items"] + second["items"]] == [4, 3, 2, 1]
    assert second["next"] is None
    assert [alarm["reason"] for alarm in service.alarms(camera="off 1")] == ["down"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("cameras/west", 404),
        ("cameras/off 1/picture", 404),
        ("alarms/99", 404),
        ("alarms?camera=west", 404),
        (f"alarms?cursor={2**70}", 422),
    ],
)
def test_wrong_requests_are_refused(service, path, status):
    assert service.http.get(f"/api/v1/{path}").status_code == status


def test_the_heartbeat_and_the_rates_rise(service):
    def readings():
        counters = [service.metric(name, camera="north") for name in ("frames_total", "clips_judged_total")]
        histograms = [service.metric(f"{name}_count") for name in ("batch_size", "result_latency_seconds")]
        return [service.get("status")["heartbeat"], *counters, *histograms]

    before = readings()
    assert wait_for(lambda: all(now > then for now, then in zip(readings(), before, strict=True)))


def test_a_second_service_is_refused_in_one_line(service):
    result = plumewatch("serve", service.config)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Address already in use" in result.stderr


def test_alarms_and_acknowledgements_survive_kill_9_and_the_websocket_resumes(tmp_path, leak_video):
    service = alarming_service(tmp_path, leak_video)
    with service:
        (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        seq = service.get("status")["seq"]
        acknowledged = service.http.post(f"/api/v1/alarms/{leak['id']}/acknowledge").json()
        service.process.send_signal(signal.SIGKILL)
    assert (acknowledged["state"], acknowledged["acknowledged_by"]) == ("acknowledged", "olga")
    with service:
        assert service.camera("north")["leak"] is True
        with service.events(f"?after={seq}") as events:
            assert json.loads(events.recv(10)) == {"type": "acknowledged", "seq": seq + 1, "alarm": acknowledged}
        with service.events("?after=0") as events:
            assert [next_message(events)["seq"] for _ in range(seq + 1)] == list(range(1, seq + 2))
        with service.events("?after=999") as events:
            assert acknowledged in next_message(events, bool)["alarms"]
        wait_for(lambda: service.metric("clips_judged_total", camera="north") > 8)
        assert service.alarms(kind="leak") == [acknowledged]
        service.process.terminate()
        assert service.process.wait(20) == 0
        assert "Traceback" not in service.log.read_text()
