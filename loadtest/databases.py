"""Makes and drops databases on a server. On Citus, that takes one on each node of the server's cluster."""

from contextlib import nullcontext, suppress
from functools import cache
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import ObjectInUse
from psycopg.sql import SQL, Composed, Identifier

DISCONNECT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"

_HAS_CITUS = "SELECT FROM pg_extension WHERE extname = 'citus'"
_NODES = "SELECT nodename, nodeport FROM pg_dist_node ORDER BY groupid"


def url_of(server: str, name: str) -> str:
    address = urlsplit(server)
    return f"{address.scheme}://{address.netloc}/{name}?{address.query}".removesuffix("?")


def on_each_node(server: str, url: str) -> list[str]:
    """`url`, and the address of its database on each of the server's workers."""
    return [url, *(make_conninfo(url, host=host, port=port) for host, port in _nodes(server)[1:])]


def exists(server: str, name: str) -> bool:
    with psycopg.connect(server) as connection:
        return bool(connection.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount)


def create(server: str, name: str, template: str | None = None) -> None:
    for node in on_each_node(server, server):
        with psycopg.connect(node, autocommit=True) as connection:
            names = Identifier(name), Identifier(template or "template0")
            _once_unused(connection, template, SQL("CREATE DATABASE {} TEMPLATE {}").format(*names))
    if _nodes(server) and not template:
        _join_nodes(server, url_of(server, name))


def close(server: str, name: str) -> None:
    """Ends its connections and allows no more, so that it can be copied, renamed or dropped."""
    for node in on_each_node(server, server):
        with psycopg.connect(node, autocommit=True) as connection:
            connection.execute(SQL("ALTER DATABASE {} ALLOW_CONNECTIONS false").format(Identifier(name)))
            connection.execute(DISCONNECT, [name])


def drop(server: str, name: str) -> None:
    close(server, name)
    for node in on_each_node(server, server):
        with psycopg.connect(node, autocommit=True) as connection:
            _once_unused(connection, name, SQL("DROP DATABASE {} WITH (FORCE)").format(Identifier(name)))


def _once_unused(connection: psycopg.Connection, name: str | None, statement: Composed) -> None:
    """An extension's daemon may be connected to the database, and may connect again at once."""
    for tries_left in reversed(range(5)):
        with suppress(ObjectInUse) if tries_left else nullcontext():
            connection.execute(DISCONNECT, [name])
            connection.execute(statement)
            return


@cache
def _nodes(server: str) -> list[tuple[str, int]]:
    """The coordinator first. There are none unless the server's own database has Citus."""
    with psycopg.connect(server) as connection:
        return connection.execute(_NODES).fetchall() if connection.execute(_HAS_CITUS).rowcount else []


def _join_nodes(server: str, url: str) -> None:
    for node in on_each_node(server, url):
        with psycopg.connect(node, autocommit=True) as connection:
            connection.execute("CREATE EXTENSION citus")
    coordinator, *workers = _nodes(server)
    with psycopg.connect(server) as turn, psycopg.connect(url, autocommit=True) as connection:
        turn.execute("SELECT pg_advisory_xact_lock(0)")  # Adding a node alters a role that databases share.
        connection.execute("SELECT citus_set_coordinator_host(%s, %s)", coordinator)
        for worker in workers:
            connection.execute("SELECT citus_add_node(%s, %s)", worker)
