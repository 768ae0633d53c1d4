import base64
import csv
import io
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
from asyncua import ua
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from plumewatch.alarms.records import Kind, Priority
from plumewatch.runtime.errors import UserError
from plumewatch.service.config_file import load_config
from plumewatch.service.outputs import delivery
from plumewatch.service.storage.outputs import OutputStore
from support.peers import SIGNING_KEY, mosquitto, opcua_client, subscriber, webhook_receiver
from support.processes import ROOT, Service, free_port, plumewatch, running, wait_for

DEPLOY = ROOT / "deploy"


def down(name):
    return {"name": name, "url": f"rtsp://127.0.0.1:{free_port()}/a"}


def point_list(service):
    rows = csv.DictReader(io.StringIO(plumewatch("points", service.config, check=True).stdout.removeprefix("\ufeff")))
    return {(row["camera"], row["point"]): row for row in rows}


@contextmanager
def prometheus(folder, service):
    scrape = {
        "job_name": "plumewatch",
        "authorization": {"credentials": service.token},
        "static_configs": [{"targets": [service.url[7:]]}],
    }
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings = {"global": every, "rule_files": [str(DEPLOY / "prometheus/rules.yml")], "scrape_configs": [scrape]}
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        with suppress(httpx.TransportError, json.JSONDecodeError):
            return httpx.get(f"http://{address}/api/v1/query", params={"query": expression}).json()["data"]["result"]
        return []

    with running(
        ROOT / ".tools/bin/prometheus",
        f"--web.listen-address={address}",
        "--log.level=error",
        "--storage.tsdb.path=tsdb",
        cwd=folder,
    ):
        yield query


def test_a_leak_and_a_dead_camera_read_the_same_on_every_output(tmp_path, leak_video, quiet_video):
    modbus, opcua, broker = free_port(), free_port(), free_port()
    cameras = [{"name": "north #1+", "url": leak_video}, {"name": "south", "url": quiet_video}, down("off")]
    with (
        webhook_receiver() as receiver,
        mosquitto(tmp_path, broker),
        subscriber(broker) as (topics, events),
        socket.create_server(("127.0.0.1", 0)) as mute,
    ):
        hooks = {"mute": f"http://127.0.0.1:{mute.getsockname()[1]}", "dcs": receiver.url}
        outputs = {
            "modbus": {"listen": f"127.0.0.1:{modbus}", "allow": ["127.0.0.1"]},
            "opcua": {"listen": f"127.0.0.1:{opcua}"},
            "mqtt": {"url": f"mqtt://127.0.0.1:{broker}"},
            "webhooks": [{"name": name, "url": url, "password": SIGNING_KEY} for name, url in hooks.items()],
        }
        service = Service(tmp_path, cameras, outputs=outputs)
        names = [camera["name"] for camera in cameras]
        with (
            service,
            prometheus(tmp_path, service) as query,
            ModbusTcpClient("127.0.0.1", port=modbus) as poller,
            opcua_client(tmp_path, opcua, service.token) as client,
        ):
            points = point_list(service)

            def registers(camera, point, count=1):
                return poller.read_holding_registers(
                    int(points[camera, point]["modbus_address"]), count=count
                ).registers

            def reading(camera):
                value = client.get_node(f"ns=2;s={points[camera, 'leak']['opcua_node']}").read_data_value(False)
                return value.Value.Value, value.StatusCode.name

            wait_for(
                lambda: (
                    [camera["leak"] for camera in service.get("cameras")] == [True, False, None]
                    and service.camera("off")["fault"]
                )
            )
            assert [registers(name, "leak", 4) for name in names] == [[2, 2, 1, 0], [1, 2, 0, 0], [0, 0, 0, 1]]
            assert (registers("", "leak"), registers("", "alarm_count", 2)) == ([2], [0, 1])
            wait_for(lambda: list(map(reading, names)) == [(2, "Good"), (1, "Good"), (None, "BadSensorFailure")])
            states = [f"plumewatch/cameras/{name}" for name in ("north %231%2B", "south", "off")]
            wait_for(lambda: [topics.get(topic, {}).get("leak", "") for topic in states] == [True, False, None])
            for told in (events, receiver.events):
                wait_for(lambda told=told: len(told) == 2)
                assert [event["seq"] for event in told] == [1, 2]
                assert {(one["camera"]["name"], one["camera"]["leak"], one["camera"]["quality"]) for one in told} == {
                    ("north #1+", True, "good"),
                    ("off", None, "bad"),
                }
            firing = {("GasLeak", "north #1+"), ("CameraNotClear", "off")}
            wait_for(
                lambda: (
                    {
                        (one["metric"]["alertname"], one["metric"].get("camera"))
                        for one in query('ALERTS{alertstate="firing"}')
                    }
                    == firing
                )
            )

            panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
            for target in (target for panel in panels for target in panel["targets"]):
                wait_for(lambda target=target: query(target["expr"].replace("$__rate_interval", "1m")), 10)
            ruled = set(re.findall(r"plumewatch_\w+", (DEPLOY / "prometheus/rules.yml").read_text()))
            assert [name for name in ruled if not query(name)] == []

            assert poller.write_register(20, 1).isError()
            with pytest.raises(ua.UaStatusCodeError):
                client.get_node("ns=2;s=cameras/south/leak").write_value(ua.Variant(2, ua.VariantType.UInt16))
            for password, encrypted in [("wrong", True), (None, True), (service.token, False)]:
                with pytest.raises(ua.UaError), opcua_client(tmp_path, opcua, password, encrypted):
                    pass
            assert "hunter2" not in service.log.read_text() + str(service.get("audit"))
            plumewatch("token", "revoke", "olga", "--config", service.config, check=True)
            with pytest.raises((ua.UaError, ConnectionError)):
                reading("south")
        wait_for(lambda: topics["plumewatch/status"] == {"online": False, "quality": "bad", "leak": None})
        time.sleep(16)
        with subscriber(broker) as (retained, _):
            time.sleep(0.5)
            assert list(retained) == ["plumewatch/status"]


def test_modbus_keeps_addresses_and_refuses_other_clients(tmp_path):
    port = free_port()
    service = Service(
        tmp_path, [down("a"), down("b")], outputs={"modbus": {"listen": f"127.0.0.1:{port}", "allow": ["127.0.0.2/31"]}}
    )
    assert "has no journal" in plumewatch("points", service.config).stderr
    with service:
        before = point_list(service)
    service.config.write_text(service.config.read_text().replace('"a"', '"c"'))
    after = point_list(service)
    assert [table[name, "leak"]["modbus_address"] for table, name in [(before, "b"), (after, "b"), (after, "c")]] == [
        "40",
        "40",
        "60",
    ]
    with service:
        with ModbusTcpClient("127.0.0.1", port=port, retries=0) as stranger, pytest.raises((ModbusException, OSError)):
            stranger.read_holding_registers(0)
        with ModbusTcpClient("127.0.0.1", port=port, source_address=("127.0.0.2", 0)) as poller:
            assert poller.read_input_registers(20, count=20, device_id=255).registers == [0] * 20
            assert poller.read_input_registers(66).registers == [65535]
        other = Service(
            tmp_path / "data", [], outputs={"modbus": {"listen": f"127.0.0.1:{port}", "allow": ["127.0.0.1"]}}
        )
        assert "outputs.modbus.listen: cannot use" in plumewatch("serve", other.config, timeout=30).stderr


def test_events_wait_for_dead_receivers_and_come_in_order_after_kill_9(tmp_path):
    broker = free_port()
    with webhook_receiver() as receiver:
        hooks = [
            {"name": "dcs", "url": receiver.url, "password": f"whsec_{base64.b64encode(SIGNING_KEY.encode()).decode()}"}
        ]
        outputs = {"mqtt": {"url": f"mqtt://127.0.0.1:{broker}"}, "webhooks": hooks}
        service = Service(tmp_path, [down("a")], outputs=outputs, alarms={"fault_delay_s": 300})
        with service:
            service.post("cameras/a/test-alarm", seconds=999)
            wait_for(lambda: receiver.events)
            receiver.status = 500
            for _ in range(3):
                service.post("cameras/a/test-alarm", seconds=999)
            wait_for(lambda: "webhook dcs did not take event 2" in service.log.read_text())
        receiver.status = 204
        with mosquitto(tmp_path, broker), subscriber(broker) as (topics, events):
            with service:
                for told in (receiver.events, events):
                    wait_for(lambda told=told: len(told) == 8)
                    assert [event["seq"] for event in told] == list(range(1, 9))
                wait_for(lambda: topics.get("plumewatch/cameras/a"))
                service.process.terminate()
                assert service.process.wait(20) == 0
            wait_for(lambda: topics["plumewatch/cameras/a"] is None and not topics["plumewatch/status"]["online"])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"mqtt": {"url": "mqtt://127.0.0.1", "ca_file": __file__}}, "not encrypted"),
        ({"mqtt": {"url": "mqtts://127.0.0.1", "ca_file": __file__}}, "holds no certificate"),
        ({"webhooks": [{"name": "a", "url": "https://127.0.0.1"}]}, "to sign its requests"),
        ({"modbus": {"listen": "127.0.0.1:502"}}, "allow: is missing"),
    ],
)
def test_an_unsafe_output_is_refused(tmp_path, outputs, message):
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "plant.yml", json.dumps({"cameras": [], "outputs": outputs}).encode())


def test_a_receiver_that_stays_deaf_is_trouble(site, monkeypatch):
    monkeypatch.setattr(delivery, "_FAULT_AFTER_S", 0)
    one, stop = delivery.Delivery("dcs", site.desk, site.plant, OutputStore(site.folder)), threading.Event()
    site.desk.raise_alarm(Kind.TEST, "north", Priority.LOW)

    def refuse(_message):
        stop.set()
        raise delivery.NotDeliveredError

    assert not one.troubled
    one.run(refuse, stop)
    assert one.troubled


def test_the_alert_rules_pass_their_own_tests():
    if not shutil.which("promtool") and not os.environ.get("PLUMEWATCH_NO_SKIPS"):
        pytest.skip("needs promtool, which comes with Prometheus")
    result = subprocess.run(
        ["promtool", "test", "rules", "rules_test.yml"],
        cwd=DEPLOY / "prometheus",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
