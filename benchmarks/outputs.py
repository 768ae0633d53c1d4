"""How long after its alarm a leak, and a dead camera, read so on each output."""

import json
import tempfile
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from pymodbus.client import ModbusTcpClient

from plumewatch.simulator.video import Scenario
from support.peers import SIGNING_KEY, mosquitto, opcua_client, subscriber, webhook_receiver
from support.processes import Service, free_port, wait_for
from support.videos import simulated, write_video

if __name__ == "__main__":
    with ExitStack() as stack:
        folder, (modbus, opcua, broker) = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            [free_port() for _ in "abc"],
        )
        video = write_video(folder / "leak.mp4", simulated(Scenario(3, leak_from_s=6), 30))
        receiver = stack.enter_context(webhook_receiver())
        stack.enter_context(mosquitto(folder, broker))
        topics, events = stack.enter_context(subscriber(broker))
        outputs = {
            "modbus": {"listen": f"127.0.0.1:{modbus}", "allow": ["127.0.0.1"]},
            "opcua": {"listen": f"127.0.0.1:{opcua}"},
            "mqtt": {"url": f"mqtt://127.0.0.1:{broker}"},
            "webhooks": [{"name": "dcs", "url": receiver.url, "password": SIGNING_KEY}],
        }
        cameras = [{"name": "leak", "url": video}, {"name": "fault", "url": f"rtsp://127.0.0.1:{free_port()}/a"}]
        service = stack.enter_context(Service(folder, cameras, outputs=outputs, alarms={"fault_delay_s": 15}))
        poller = stack.enter_context(ModbusTcpClient("127.0.0.1", port=modbus))
        client = stack.enter_context(opcua_client(folder, opcua, service.token))
        # Each camera is named for its alarm's kind, and for the point that shows it.
        readers = {
            "REST": lambda kind: service.camera(kind)[kind],
            "metrics": lambda kind: service.metric("alarms_active", camera=kind, kind=kind),
            "Modbus": lambda kind: poller.read_holding_registers({"leak": 22, "fault": 43}[kind]).registers[0],
            "OPC UA": lambda kind: client.get_node(
                f"ns=2;s=cameras/{kind}/{kind.replace('leak', 'latched')}"
            ).read_value(),
            "MQTT state": lambda kind: topics.get(f"plumewatch/cameras/{kind}", {}).get(kind),
            "MQTT event": lambda kind: any(event["alarm"]["kind"] == kind for event in events),
            "webhook": lambda kind: any(event["alarm"]["kind"] == kind for event in receiver.events),
        }
        seen_s = {}

        def watch(name):
            for kind in ("leak", "fault"):
                while not readers[name](kind):
                    time.sleep(0.02)
                seen_s[name, kind] = time.time()

        for name in readers:
            threading.Thread(target=watch, args=[name], daemon=True).start()
        wait_for(lambda: len(seen_s) == 2 * len(readers))
        raised_s = {alarm["kind"]: datetime.fromisoformat(alarm["raised_at"]).timestamp() for alarm in service.alarms()}
        print(
            json.dumps(
                {f"{name}, {kind}, ms": round(1000 * (at_s - raised_s[kind])) for (name, kind), at_s in seen_s.items()}
            )
        )
