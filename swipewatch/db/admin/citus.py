"""Spreads a store over a Citus cluster, if its database has the extension when the store is made or restored.

A backup's migrations and its upgrade can't run on distributed tables. So the store is first marked, by
a table with no columns, and is distributed once it is up to date.
"""

from typing import Any

import psycopg

from swipewatch.db.admin.backends import Citus
from swipewatch.domain.problems import Refusal

Connection = psycopg.Connection[Any]

OLDEST_VERSION = 14

_VERSION = "SELECT split_part(extversion, '.', 1)::integer FROM pg_extension WHERE extname = 'citus'"
_KNOWS_COORDINATOR = "SELECT FROM pg_dist_node WHERE groupid = 0"
_IN_USE = "SELECT FROM pg_dist_partition WHERE logicalrelid = to_regclass('transactions')"


def can_serve(connection: Connection) -> bool:
    """Whether the database has the extension. It refuses one that is there but can't be used."""
    for (version,) in connection.execute(_VERSION).fetchall():
        if version < OLDEST_VERSION:
            raise Refusal(
                f"this database has Citus {version}, and Swipewatch needs {OLDEST_VERSION} or later"
            )
        if not connection.execute(_KNOWS_COORDINATOR).fetchall():
            raise Refusal("Citus lacks its coordinator: run SELECT citus_set_coordinator_host('HOST', PORT)")
        return True
    return False


def is_in_use(connection: Connection) -> bool:
    return bool(connection.execute(_VERSION).fetchall() and connection.execute(_IN_USE).fetchall())


def mark(connection: Connection) -> None:
    connection.execute("CREATE TABLE IF NOT EXISTS to_be_distributed ()")


def distribute_if_marked(connection: Connection) -> bool:
    if not connection.execute("SELECT WHERE to_regclass('to_be_distributed') IS NOT NULL").fetchall():
        return False
    for statement in (*Citus.SET_UP, "DROP TABLE to_be_distributed"):
        connection.execute(statement.encode())
    return True
