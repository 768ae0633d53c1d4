"""MQTT 5: every event, and the retained state of the plant and of each camera."""

import json
import logging
import threading
import time
from urllib.parse import quote, urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from plumewatch.service.outputs.config import MqttConfig
from plumewatch.service.outputs.delivery import Message, NotDeliveredError
from plumewatch.service.plant import Plant

log = logging.getLogger(__name__)

_UPDATE_S, _REFRESH_S = 0.25, 5.0
# A last will has one topic, so the others' retained states expire, or a dead service would leave them clear.
_EXPIRY_S = 15
_KEEP_ALIVE_S, _ACKNOWLEDGEMENT_S = 5, 5.0
_OFFLINE = json.dumps({"online": False, "quality": "bad", "leak": None})
_ALWAYS_CHANGING = {"heartbeat", "time", "data_age_s", "score"}


class Mqtt:
    def __init__(self, config: MqttConfig, plant: Plant) -> None:
        self._config, self._plant = config, plant
        self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        self._published: dict[str, tuple[object, float]] = {}
        self._answers: dict[int, ReasonCode] = {}
        self._answered = threading.Condition()
        self._refusal = ""
        self._in_flight: tuple[int, int] | None = None

    def keep_state(self, stop: threading.Event) -> None:
        """Keeps the connection too."""
        config, client, url = self._config, self._client, urlsplit(self._config.url.get_secret_value())
        if secure := url.scheme == "mqtts":
            client.tls_set_context(config.trusted())
        client.username_pw_set(config.username, config.given_password)
        client.will_set(f"{config.topic}/status", _OFFLINE, 1, retain=True)
        client.reconnect_delay_set(1, 5)
        client.on_connect, client.on_publish = self._connected, self._acknowledged
        client.connect_async(url.hostname or "", url.port or (8883 if secure else 1883), _KEEP_ALIVE_S)
        client.loop_start()
        try:
            while not stop.wait(_UPDATE_S):
                if client.is_connected():
                    self._publish_state()
        finally:
            self._retain_only({})
            # This asks the broker to send the will, as it would after a crash.
            client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
            client.loop_stop()

    def send(self, message: Message) -> None:
        """The library sends an unanswered message again by itself, so a retry only waits for the answer."""
        if not self._client.is_connected():
            raise NotDeliveredError(self._refusal or "there is no connection to the broker")
        if not self._in_flight or self._in_flight[0] != message.seq:
            # Numbers come round again, so an old answer must not be taken for this one's.
            self._answers.clear()
            sent = self._client.publish(f"{self._config.topic}/events", message.model_dump_json(), 1)
            self._in_flight = message.seq, sent.mid
        with self._answered:
            if not self._answered.wait_for(
                lambda: self._in_flight and self._in_flight[1] in self._answers, _ACKNOWLEDGEMENT_S
            ):
                raise NotDeliveredError("the broker did not answer")
            answer, self._in_flight = self._answers.pop(self._in_flight[1]), None
        if answer.is_failure:
            raise NotDeliveredError(f"the broker answered: {answer}")

    def _publish_state(self) -> None:
        status, cameras, _ = self._plant.overview()
        states = {f"cameras/{quote(camera.name, safe=' ')}": camera.model_dump(mode="json") for camera in cameras}
        states["status"] = status.model_dump(mode="json") | {"online": True}
        expiring = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        expiring.MessageExpiryInterval = _EXPIRY_S
        self._retain_only(states)
        for name, state in states.items():
            gist, now_s = {key: value for key, value in state.items() if key not in _ALWAYS_CHANGING}, time.monotonic()
            before, at_s = self._published.get(name, (None, now_s))
            if gist != before or now_s - at_s >= _REFRESH_S:
                self._client.publish(f"{self._config.topic}/{name}", json.dumps(state), 0, True, expiring)
                self._published[name] = gist, now_s

    def _retain_only(self, states: dict[str, dict[str, object]]) -> None:
        for name in self._published.keys() - states.keys() - {"status"}:
            self._client.publish(f"{self._config.topic}/{name}", b"", retain=True)
            self._published.pop(name, None)

    def _connected(self, _client: Client, _data: object, _flags: object, answer: ReasonCode, _more: object) -> None:
        if answer.is_failure and not self._refusal:
            log.error("The MQTT broker refused the connection: %s", answer)
        self._refusal = f"the broker refused the connection: {answer}" if answer.is_failure else ""
        self._published = dict.fromkeys(self._published, (None, 0.0))

    def _acknowledged(self, _client: Client, _data: object, number: int, answer: ReasonCode, _more: object) -> None:
        with self._answered:
            self._answers[number] = answer
            self._answered.notify()
