"""OPC UA, read-only and encrypted. A client signs in with a token as its password."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole
from cryptography.x509.oid import ExtendedKeyUsageOID

from plumewatch.alarms.reasons import Quality
from plumewatch.runtime.errors import UserError
from plumewatch.service.outputs.config import OpcUaConfig
from plumewatch.service.outputs.points import POINTS, Point, Subject, node_name
from plumewatch.service.plant import Plant
from plumewatch.service.storage.access import Access

NAMESPACE = "urn:plumewatch:points"
_UPDATE_S = 0.25
_TYPES = {"bool": ua.VariantType.Boolean, "uint16": ua.VariantType.UInt16, "uint32": ua.VariantType.UInt32}
_POLICIES = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


class _Tokens(SimpleRoleRuleset):
    """The library's user manager and rules. The token is looked up at each request, so revoking it ends a session."""

    def __init__(self, access: Access) -> None:
        super().__init__()
        self._access = access

    def get_user(self, _server: object, username: str | None, password: str | None, certificate: object) -> User | None:
        return User(UserRole.User, password) if self._access.user("token", password or "") else None

    def check_validity(self, user: User, action: object, body: object) -> bool:
        return bool(super().check_validity(user, action, body) and self._access.user("token", user.name or ""))


def _status(point: Point, subject: Subject) -> int:
    """Only `leak` depends on the camera's sight. A standing leak is never Bad, which would take its value away."""
    if point.name != "leak" or subject.quality is Quality.GOOD:
        return int(ua.StatusCodes.Good)
    if subject.quality is Quality.UNCERTAIN:
        return int(ua.StatusCodes.UncertainSensorNotAccurate)
    return int(ua.StatusCodes.UncertainLastUsableValue if subject.leak else ua.StatusCodes.BadSensorFailure)


class _Nodes:
    def __init__(self, server: Server, namespace: int, plant: Plant) -> None:
        self._server, self._namespace, self._plant = server, namespace, plant
        self._written: dict[str | None, dict[str, tuple[int, int]]] = {}

    def _id(self, name: str) -> Any:
        return ua.NodeId(name, self._namespace)

    async def update(self) -> None:
        status, cameras, _ = self._plant.overview()
        subjects: dict[str | None, Subject] = {None: status, **{camera.name: camera for camera in cameras}}
        if not self._written:
            await self._server.nodes.objects.add_folder(
                self._id("cameras"), ua.QualifiedName("Cameras", self._namespace)
            )
        # A removed camera's nodes stay until a restart, so that their subscribers hear of it.
        for name in self._written.keys() - subjects.keys():
            for point in POINTS:
                await self._write(name, point, 0, ua.StatusCodes.BadOutOfService)
        for name, subject in subjects.items():
            if name not in self._written:
                await self._add(name)
            for point in POINTS:
                await self._write(name, point, point.of(subject, status), _status(point, subject))

    async def _add(self, name: str | None) -> None:
        parent = self._server.nodes.objects if name is None else self._server.get_node(self._id("cameras"))
        owner = await parent.add_object(self._id(node_name(name)), ua.QualifiedName(name or "Plant", self._namespace))
        for point in POINTS:
            label = ua.QualifiedName(point.name, self._namespace)
            await owner.add_variable(self._id(node_name(name, point)), label, 0, _TYPES[point.kind])
        self._written[name] = {}

    async def _write(self, name: str | None, point: Point, value: int, status: int) -> None:
        if self._written[name].get(point.name) != (value, status):
            self._written[name][point.name], now = (value, status), datetime.now(UTC)
            variant = ua.Variant(bool(value) if point.kind == "bool" else value, _TYPES[point.kind])
            reading = ua.DataValue(variant, ua.StatusCode(status), SourceTimestamp=now, ServerTimestamp=now)
            await self._server.write_attribute_value(self._id(node_name(name, point)), reading)


@asynccontextmanager
async def opcua_server(config: OpcUaConfig, plant: Plant, access: Access, folder: Path) -> AsyncIterator[None]:
    host, tokens = socket.gethostname(), _Tokens(access)
    server, own_uri = Server(user_manager=tokens), f"urn:{host}:plumewatch"
    key, certificate = folder / "opcua-key.pem", folder / "opcua-certificate.der"
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    await setup_self_signed_certificate(key, certificate, own_uri, host, uses, {"organizationName": "plumewatch"})
    key.chmod(0o600)
    await server.init()
    await server.set_application_uri(own_uri)
    server.set_server_name("plumewatch")
    server.set_endpoint(f"opc.tcp://{config.listen}")
    server.set_security_policy(_POLICIES, tokens)
    server.set_identity_tokens([ua.UserNameIdentityToken])
    await server.load_certificate(certificate)
    await server.load_private_key(key)
    await (nodes := _Nodes(server, await server.register_namespace(NAMESPACE), plant)).update()

    async def keep_up() -> None:
        while True:
            await asyncio.sleep(_UPDATE_S)
            await nodes.update()

    try:
        await server.start()
    except OSError as error:
        raise UserError(f"outputs.opcua.listen: cannot use {config.listen}: {error.strerror}.") from None
    try:
        # If the updates fail, the server stops with them, and does not go on giving old values as good.
        async with asyncio.TaskGroup() as tasks:
            updating = tasks.create_task(keep_up())
            yield
            updating.cancel()
    finally:
        await server.stop()
