"""Finds the primary among a URL's hosts, and notices one that has vanished without closing its sockets."""

import socket
from contextlib import suppress
from itertools import cycle
from typing import Any

import asyncpg
import psycopg
from psycopg.conninfo import conninfo_to_dict

from swipewatch.domain.problems import Refusal

_CONNECT_SECONDS = 5
_SILENT_SECONDS = 15
_PROBE_SECONDS = 5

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
    """asyncpg can try several hosts itself, but under one deadline, which a silent first host uses up."""

    def __init__(self, url: str, role: str) -> None:
        parts = read_url(url)
        self._url = url
        hosts, ports = (str(parts.get(name, "")).split(",") for name in ("host", "port"))
        self._addresses = [
            (host or None, int(port) if port else None) for host, port in zip(hosts, cycle(ports))
        ]
        self._options: dict[str, Any] = {"target_session_attrs": role, "timeout": _CONNECT_SECONDS}

    async def connect(self, *_: Any, **options: Any) -> "asyncpg.Connection[asyncpg.Record]":
        for host, port in self._addresses:
            try:
                connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(
                    self._url, host=host, port=port, **self._options | options
                )
            except (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched) as error:
                failure = error
            else:
                self._addresses = sorted(self._addresses, key=lambda address: address != (host, port))
                _keep_alive(connection._transport.get_extra_info("socket"))  # type: ignore[attr-defined]
                return connection
        raise ConnectionError("no host is ready") from failure


def _keep_alive(link: socket.socket) -> None:
    if link.family != socket.AF_UNIX:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
