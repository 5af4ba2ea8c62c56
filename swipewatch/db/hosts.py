"""Finds the primary among a URL's hosts, and notices one that hangs, or vanishes with its sockets open."""

import asyncio
import socket
from contextlib import suppress
from itertools import cycle
from typing import Any, Self, TypeAlias

import asyncpg
import psycopg
from psycopg.conninfo import conninfo_to_dict

from swipewatch.domain.problems import Refusal

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

_CONNECT_SECONDS = 5
_SILENT_SECONDS = 15
_PROBE_SECONDS = 5
_MISSED_PROBES = 3

# The same care, for psycopg's connections.
LIBPQ_OPTIONS: dict[str, Any] = {
    "target_session_attrs": "primary",
    "connect_timeout": _CONNECT_SECONDS,
    "keepalives_idle": _PROBE_SECONDS,
    "keepalives_interval": _PROBE_SECONDS,
    "tcp_user_timeout": _SILENT_SECONDS * 1000,
    "prepare_threshold": None,  # Prepared statements don't survive PgBouncer.
}
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": _PROBE_SECONDS,
    "TCP_KEEPINTVL": _PROBE_SECONDS,
    "TCP_USER_TIMEOUT": _SILENT_SECONDS * 1000,
}


def read_url(url: str) -> dict[str, Any]:
    """Its parts, by libpq's names. The refusal quotes nothing, since the URL may hold a password."""
    if url.startswith(("postgresql://", "postgres://")):
        with suppress(psycopg.ProgrammingError):
            return conninfo_to_dict(url)
    raise Refusal("a database URL must look like postgresql://user:password@host:5432/name, percent-encoded")


class Hosts:
    """asyncpg can try several hosts itself, but under one deadline, which a silent first host uses up.

    While it is entered, it ends the connections to a host that hangs.
    """

    def __init__(self, url: str, role: str) -> None:
        parts = read_url(url)
        names, ports = (str(parts.get(name, "")).split(",") for name in ("host", "port"))
        self._role = role
        self._hosts = [_Host(url, name, port) for name, port in zip(names, cycle(ports))]

    async def __aenter__(self) -> Self:
        self._watches = [asyncio.create_task(host.watch()) for host in self._hosts]
        return self

    async def __aexit__(self, *_: object) -> None:
        for watch in self._watches:
            watch.cancel()
        await asyncio.wait(self._watches)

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


class _Host:
    def __init__(self, url: str, name: str, port: str) -> None:
        self.connections: list[Connection] = []
        self._address: dict[str, Any] = {
            "dsn": url,
            "host": name or None,
            "port": int(port) if port else None,
        }
        self._probe: Connection | None = None

    async def connect(self, **options: Any) -> Connection:
        connection: Connection = await asyncpg.connect(**self._address, timeout=_CONNECT_SECONDS, **options)
        _keep_alive(connection._transport.get_extra_info("socket"))  # type: ignore[attr-defined]
        # If the connection ends while a pipeline waits for room to send, asyncpg never wakes it.
        wake = connection._protocol.resume_writing  # type: ignore[attr-defined]
        connection.add_termination_listener(lambda _: wake())
        return connection

    async def watch(self) -> None:
        """A hung server's kernel still answers TCP's probes, and a deadline can't tell it from slow work."""
        missed = 0
        try:
            while True:
                await asyncio.sleep(0 if missed else _PROBE_SECONDS)
                self.connections = [each for each in self.connections if not each.is_closed()]
                missed = missed + 1 if self.connections and await self._is_silent() else 0
                if missed == _MISSED_PROBES:
                    for connection in self.connections:
                        connection.terminate()
        finally:
            self._drop_probe()

    async def _is_silent(self) -> bool:
        """To take a new connection is an answer, and so is to refuse one."""
        try:
            if self._probe is None:
                self._probe = await self.connect()
            else:
                await self._probe.execute("SELECT", timeout=_CONNECT_SECONDS)
        except Exception as error:
            self._drop_probe()
            return isinstance(error, TimeoutError)
        return False

    def _drop_probe(self) -> None:
        if self._probe is not None:
            self._probe.terminate()
            self._probe = None


def _keep_alive(link: socket.socket) -> None:
    if link.family != socket.AF_UNIX:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
