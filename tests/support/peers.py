"""Real servers and clients for the outputs, on loopback."""

import asyncio
import base64
import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from asyncua import sync
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography.x509.oid import ExtendedKeyUsageOID
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from standardwebhooks import Webhook

from support.processes import ROOT, running, wait_for

SIGNING_KEY = "sixteen or more characters"


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def mosquitto(folder, port):
    (config := folder / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
    )
    with running(ROOT / ".tools/sbin/mosquitto", "-c", config):
        wait_for(lambda: accepts(port))
        yield


@contextmanager
def subscriber(port):
    """Gives the newest message of each topic, and every event."""
    client, newest, events = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5), {}, []
    subscribed = threading.Event()

    def take(_client, _data, message):
        newest[message.topic] = json.loads(message.payload or "null")
        if message.topic.endswith("/events"):
            events.append(newest[message.topic])

    client.on_message, client.on_subscribe = take, lambda *_: subscribed.set()
    client.connect("127.0.0.1", port)
    client.subscribe("#", 1)
    client.loop_start()
    assert subscribed.wait(10)
    try:
        yield newest, events
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def webhook_receiver():
    """Its `events` are those whose signature the specification's own library accepts. It answers with `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            event = Webhook(base64.b64encode(SIGNING_KEY.encode()).decode()).verify(body, dict(self.headers))
            if (status := server.status) == 204:
                server.events.append(event)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.events, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/hook?key=hunter2"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def opcua_client(folder, port, password, encrypted=True):
    client, key, certificate = sync.Client(f"opc.tcp://127.0.0.1:{port}"), folder / "client.pem", folder / "client.der"
    try:
        if encrypted:
            uses = [ExtendedKeyUsageOID.CLIENT_AUTH]
            asyncio.run(setup_self_signed_certificate(key, certificate, client.application_uri, "localhost", uses, {}))
            client.set_security(SecurityPolicyBasic256Sha256, str(certificate), str(key))
        if password:
            client.set_user("admin")
            client.set_password(password)
        client.connect()
        yield client
    finally:
        with suppress(Exception):
            client.disconnect()
