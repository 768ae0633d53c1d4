"""Modbus TCP, read-only. Slot 0 is the plant, and each camera has one of its own."""

import asyncio
import ipaddress
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from plumewatch.runtime.errors import UserError
from plumewatch.service.config_parts import host_and_port
from plumewatch.service.outputs.config import ModbusConfig
from plumewatch.service.outputs.points import REGISTERS_A_SLOT, registers_of
from plumewatch.service.plant import Plant
from plumewatch.service.storage.outputs import OutputStore

log = logging.getLogger(__name__)

_REGISTERS = 65_520
_READS = 3, 4
# A poller reads a large plant in many requests, which can share one view of it.
_FRESH_S = 0.1


class _Handler(ServerRequestHandler):
    admits: Callable[[str], bool]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if not self.admits(transport.get_extra_info("peername", ("",))[0]):
            self.close()


class _Server(ModbusTcpServer):
    admits: Callable[[str], bool]

    def callback_new_connection(self) -> ServerRequestHandler:
        handler = _Handler(self, None, None, None)
        handler.admits = self.admits
        return handler


@asynccontextmanager
async def modbus_server(config: ModbusConfig, plant: Plant, store: OutputStore) -> AsyncIterator[None]:
    """Registers are filled when they are read, so they cannot go stale."""
    filled_s, slots, refused = float("-inf"), dict[str, int](), set[str]()

    def admits(peer: str) -> bool:
        with suppress(ValueError):
            if any(ipaddress.ip_address(peer) in network for network in config.allow):
                return True
        if peer not in refused and len(refused) < 100:
            refused.add(peer)
            log.warning("Modbus refused %s, which is not in `allow`.", peer)
        return False

    async def fill(
        code: int, _start: int, _address: int, _count: int, registers: list[int], _: object
    ) -> ExcCodes | None:
        nonlocal filled_s, slots
        if code not in _READS:
            return ExcCodes.ILLEGAL_FUNCTION
        if time.monotonic() - filled_s > _FRESH_S:
            status, cameras, _alarms = plant.overview()
            # A camera that gets no slot, on a full disk, reads as unknown.
            with suppress(sqlite3.Error):
                slots = slots if all(c.name in slots for c in cameras) else store.slots(c.name for c in cameras)
            registers[:] = [0] * len(registers)
            registers[:REGISTERS_A_SLOT] = registers_of(status, status)
            for camera in cameras:
                if 0 < (first := slots.get(camera.name, 0) * REGISTERS_A_SLOT) < _REGISTERS:
                    registers[first : first + REGISTERS_A_SLOT] = registers_of(camera, status)
            filled_s = time.monotonic()
        return None

    device = SimDevice(0, SimData(0, count=_REGISTERS, values=0, datatype=DataType.REGISTERS), action=fill)
    server = _Server(device, address=host_and_port(config.listen))
    server.admits = admits
    if not await server.listen():
        raise UserError(f"outputs.modbus.listen: cannot use {config.listen}. Choose another address or port.")
    try:
        yield
    finally:
        await server.shutdown()
