"""Starts the outputs that the config asks for. Their libraries are imported only then."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, ExitStack, closing, contextmanager
from functools import partial

from plumewatch.alarms.reasons import Reason
from plumewatch.service.crew import Crew
from plumewatch.service.outputs.config import OutputsConfig
from plumewatch.service.outputs.delivery import Delivery
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.storage.access import Access
from plumewatch.service.storage.outputs import OutputStore

_STOP_S = 2.0


@contextmanager
def outputs(pipeline: Pipeline, access: Access) -> Iterator[None]:
    """A server that cannot start is an error. A receiver that takes nothing for a minute is a fault."""
    config, folder, plant = pipeline.config.outputs, pipeline.config.data_dir, pipeline.plant
    if config == OutputsConfig():
        yield
        return
    crew, deliveries = Crew(), list[Delivery]()
    stop, start = crew.stop, crew.start

    def serve(name: str, server: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        started = Future[None]()
        start(name, lambda: asyncio.run(_serve(server(), started, stop)))
        started.result()

    def delivery(receiver: str) -> Delivery:
        deliveries.append(Delivery(receiver, pipeline.desk, plant, store))
        return deliveries[-1]

    # These libraries log each refused request, some with their secrets.
    for library in ("pymodbus", "asyncua", "httpx"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    with ExitStack() as resources:
        store = resources.enter_context(closing(OutputStore(folder)))
        resources.callback(crew.finish, _STOP_S)
        for webhook in config.webhooks:
            from plumewatch.service.outputs.webhook import run_webhook

            start(name := f"webhook {webhook.name}", partial(run_webhook, webhook, delivery(name), stop))
        if config.mqtt:
            from plumewatch.service.outputs.mqtt import Mqtt

            start("MQTT state", partial((mqtt := Mqtt(config.mqtt, plant)).keep_state, stop))
            start("MQTT events", partial(delivery("MQTT").run, mqtt.send, stop))
        if config.modbus:
            from plumewatch.service.outputs.modbus import modbus_server

            store.slots(camera.name for camera in pipeline.config.cameras)
            serve("Modbus", partial(modbus_server, config.modbus, plant, store))
        if config.opcua:
            from plumewatch.service.outputs.opcua import opcua_server

            serve("OPC UA", partial(opcua_server, config.opcua, plant, access, folder))
        pipeline.own_checks[Reason.OUTPUT] = lambda: any(one.troubled for one in deliveries)
        pipeline.crews.append(crew)
        yield


async def _serve(server: AbstractAsyncContextManager[None], started: Future[None], stop: threading.Event) -> None:
    try:
        async with server:
            if not started.done():
                started.set_result(None)
            while not stop.is_set():
                await asyncio.sleep(0.2)
    except Exception as error:
        if started.done():
            raise
        stop.set()
        started.set_exception(error)
