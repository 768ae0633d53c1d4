"""Posts events, signed as the Standard Webhooks specification says."""

import base64
import hmac
import threading
import time

import httpx

from plumewatch.service.outputs.config import WebhookConfig
from plumewatch.service.outputs.delivery import Delivery, Message, NotDeliveredError

_TIMEOUT_S = 10


def run_webhook(config: WebhookConfig, delivery: Delivery, stop: threading.Event) -> None:
    def send(message: Message) -> None:
        # The time keeps a new journal's events from being taken for repeats of an old one's.
        number, sent_s = f"{message.seq}-{message.alarm.raised_at.timestamp():.0f}", str(int(time.time()))
        body = message.model_dump_json().encode()
        signature = base64.b64encode(hmac.digest(config.key, f"{number}.{sent_s}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": number, "webhook-timestamp": sent_s, "webhook-signature": f"v1,{signature}"}
        try:
            # The reply's body is of no use, and could be endless.
            with client.stream("POST", config.url.get_secret_value(), content=body, headers=headers) as reply:
                status = reply.status_code
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotDeliveredError(type(error).__name__) from None
        if not 200 <= status < 300:
            raise NotDeliveredError(f"it answered {status}")

    with httpx.Client(
        verify=config.trusted(), timeout=_TIMEOUT_S, headers={"Content-Type": "application/json"}
    ) as client:
        delivery.run(send, stop)
