"""Lends each test a database that is as good as new.

To copy the template and drop the copy costs more than most tests do. So a database whose rows alone have
changed is emptied and lent again. Any other is dropped.
"""

import time
from contextlib import contextmanager

import psycopg

from loadtest.databases import DISCONNECT
from swipewatch.db.admin.backends import BACKENDS, IN_USE
from tests import databases

# A changed row of a catalog has a new xmin.
_DEFINITIONS = " UNION ALL ".join(
    f"SELECT count(*), sum(xmin::text::bigint) FROM {catalog}"
    for catalog in (
        *("pg_class", "pg_attribute", "pg_attrdef", "pg_constraint", "pg_index", "pg_trigger", "pg_rewrite"),
        *("pg_proc", "pg_enum", "pg_namespace", "pg_extension", "pg_statistic", "pg_db_role_setting"),
    )
)
_USED_TABLES = """SELECT oid::regclass::text FROM pg_class
    WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND pg_relation_size(oid) > 0"""
_CITUS_TABLES = "SELECT logicalrelid::text FROM pg_dist_partition"
_SEQUENCES = """SELECT format('SELECT setval(%L, %s, %L)', sequencename, coalesce(last_value, start_value),
    last_value IS NOT NULL) FROM pg_sequences WHERE schemaname = current_schema()"""


class Stores:
    def __init__(self, servers, template):
        self._servers, self._template = servers, template
        self._spares = []

    @contextmanager
    def lend(self):
        store = self._spares.pop() if self._spares else _Store(self._servers, self._template)
        try:
            yield store.settings
        finally:
            if store.reset():
                self._spares.append(store)
            else:
                store.drop()

    def close(self):
        for store in self._spares:
            store.drop()


class _Store:
    def __init__(self, servers, template):
        self._servers = servers
        self.settings = databases.create(servers, template)
        with psycopg.connect(self.settings.database_url) as connection:
            # TimescaleDB keeps state of its own, which emptying our tables would not reset.
            self._backend = BACKENDS[_column(connection, IN_USE)[0]]
            self._rows = {table: _rows_of(connection, table) for table in self._used_tables(connection)}
            self._sequences = _column(connection, _SEQUENCES)
            self._begin(connection)

    def reset(self):
        """Returns whether the database is now as it was at first."""
        if self._backend.has_chunks:
            return False
        self._rename()
        try:
            with psycopg.connect(self.settings.database_url) as connection:
                if connection.execute(_DEFINITIONS).fetchall() != self._definitions:
                    return False
                tables = {*self._rows, *self._used_tables(connection)}
                connection.execute(";".join([f"TRUNCATE {', '.join(tables)} CASCADE", *self._sequences]))
                for table, rows in self._rows.items():
                    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        copy.write(rows)
                self._begin(connection)
        except psycopg.OperationalError:  # The test has closed the database to connections.
            return False
        return True

    def drop(self):
        databases.drop(self._servers, self.settings)

    def _used_tables(self, connection):
        elsewhere = _column(connection, _CITUS_TABLES) if self._backend.has_shards else []
        return _column(connection, _USED_TABLES) + elsewhere

    def _begin(self, connection):
        connection.execute(databases.NEW_ID)
        self._definitions = connection.execute(_DEFINITIONS).fetchall()

    def _rename(self):
        """So that nothing that a test has left running can reach the next test's rows."""
        old, new = databases.frozen(self._servers, self.settings), databases.with_new_name(self._servers)
        name = databases.name_of(new)
        for node in databases.nodes(self._servers):
            with psycopg.connect(node.database_url, autocommit=True) as connection:
                while connection.execute(DISCONNECT, [old]).fetchall():
                    time.sleep(0.002)
                connection.execute(f"ALTER DATABASE {old} RENAME TO {name}")
                connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        self.settings = new


def _column(connection, statement):
    return [value for (value,) in connection.execute(statement)]


def _rows_of(connection, table):
    with connection.cursor().copy(f"COPY {table} TO STDOUT") as copy:
        return b"".join(copy)
