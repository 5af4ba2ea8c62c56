"""Finds the primary among a URL's hosts, and detects a host that hangs or vanishes."""

import asyncio
import socket
import ssl
from itertools import cycle
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast

import asyncpg

from swipewatch.db.connection.urls import Options, asyncpg_url, read_url
from swipewatch.limits import Limits
from swipewatch.tasks import stop

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

_MISSED_PROBES = 3
# The socket option that each of libpq's options sets. macOS calls the first one TCP_KEEPALIVE.
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}


class Failover:
    """Tries each host with its own timeout. asyncpg has one for all, which a silent host uses up.

    While it is entered, it also closes the connections to any host that hangs.
    """

    def __init__(self, url: str, role: str, limits: Limits) -> None:
        options = read_url(url)
        names = (options.get("hostaddr") or options.get("host", "")).split(",")
        ports = options.get("port", "").split(",")
        self._role = role
        self._hosts = [_Host(options, name, port, limits) for name, port in zip(names, cycle(ports))]

    async def __aenter__(self) -> Self:
        self._watches = [asyncio.create_task(host.watch()) for host in self._hosts]
        return self

    async def __aexit__(self, *_: object) -> None:
        await stop(self._watches)

    async def connect(self, *_: Any, **options: Any) -> Connection:
        for host in self._hosts:
            try:
                connection = await host.connect(target_session_attrs=self._role, **options)
            except (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched) as error:
                failure = error
            else:
                self._hosts = sorted(self._hosts, key=lambda other: other is not host)
                host.connections.append(connection)
                return connection
        raise ConnectionError("no host is ready") from failure


class _Connection(Connection):
    """asyncpg gives the asyncio protocol and transport to a connection class, and to nobody else."""

    def __init__(self, protocol: Any, transport: asyncio.Transport, *rest: Any) -> None:
        super().__init__(protocol, transport, *rest)
        self.transport = transport
        # If the connection ends while `executemany` waits for room to send, asyncpg never wakes it.
        self.add_termination_listener(lambda _: protocol.resume_writing())


def transport_of(pooled: object) -> asyncio.Transport:
    return cast(_Connection, pooled).transport


class _Host:
    def __init__(self, options: Options, name: str, port: str, limits: Limits) -> None:
        self.connections: list[Connection] = []
        self._options, self._limits = options, limits
        self._address: dict[str, Any] = {
            "dsn": asyncpg_url(options),
            "host": name or None,
            "port": int(port) if port else None,
            "timeout": int(options["connect_timeout"]) or None,
        }
        self._probe: Connection | None = None

    async def connect(self, **arguments: Any) -> Connection:
        arguments = self._address | arguments
        arguments["connection_class"] = _Connection
        try:
            connection: _Connection = await asyncpg.connect(**arguments)
        except ssl.SSLCertVerificationError as error:
            if self._options.get("channel_binding") != "require":
                raise
            raise ConnectionError(
                "with channel_binding=require, the server's certificate must be valid for its name "
                f"({error.verify_message}): name its authority with sslrootcert=FILE, or remove the option"
            ) from None
        _keep_alive(connection.transport.get_extra_info("socket"), self._options)
        return connection

    async def watch(self) -> None:
        """Probes the host with queries. TCP keepalives miss a hung server, and timeouts catch slow work."""
        missed = 0
        try:
            while True:
                await asyncio.sleep(0 if missed else self._limits.host_probe_seconds)
                self.connections = [each for each in self.connections if not each.is_closed()]
                missed = missed + 1 if self.connections and await self._is_silent() else 0
                if missed == _MISSED_PROBES:
                    for connection in self.connections:
                        connection.terminate()
        finally:
            self._drop_probe()

    async def _is_silent(self) -> bool:
        """Whether a probe timed out. A host that accepts or refuses a connection is not silent."""
        seconds = self._limits.host_answer_seconds
        try:
            if self._probe is None:
                self._probe = await self.connect(timeout=seconds, target_session_attrs="any")
            else:
                await self._probe.execute("SELECT", timeout=seconds)
        except Exception as error:
            self._drop_probe()
            return isinstance(error, TimeoutError)
        return False

    def _drop_probe(self) -> None:
        if self._probe is not None:
            self._probe.terminate()
            self._probe = None


def _keep_alive(link: socket.socket, options: Options) -> None:
    """As in libpq, zero leaves the system's default in place."""
    if link.family != socket.AF_UNIX and int(options["keepalives"]):
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, name in _TCP_OPTIONS.items():
            if (value := int(options.get(option, 0))) and hasattr(socket, name):
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
