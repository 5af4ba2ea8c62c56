"""Throwaway databases. Migrating takes a while, so it is done once and each test gets a copy."""

import re
import secrets
from contextlib import contextmanager
from functools import cache

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

# The store's id keeps its keys and channels in Redis apart from every other test's.
NEW_ID = "UPDATE store SET id = gen_random_uuid()"
DISCONNECT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"


def run_sql(settings, statement, *values):
    """One statement on a connection of its own. Returns its rows, if it has any."""
    with psycopg.connect(settings.database_url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def rolled_up(settings):
    """How many transactions each daily rollup of all traffic holds. A set of one number, when they agree."""
    from swipewatch.db.rollups.declarations import ROLLUPS, TRAFFIC
    from swipewatch.domain.calendar import Grain

    daily = [each for each in ROLLUPS if each.grain is Grain.DAY and each.family.total_set is TRAFFIC]
    sums = " UNION ".join(f"SELECT coalesce(sum(count), 0) FROM {rollup.name}" for rollup in daily)
    return {total for (total,) in run_sql(settings, sums)}


def name_of(settings):
    return conninfo_to_dict(settings.database_url)["dbname"]


def with_new_name(servers):
    name = f"swipewatch_test_{secrets.token_hex(6)}"
    url = re.sub(r"^(\w+://[^/?]*)[^?]*", rf"\1/{name}", servers.database_url)
    return servers.model_copy(update={"database_url": url})


@cache
def _workers(database_url):
    """The host and port of each worker, if the tests' own database is a Citus coordinator's."""
    with psycopg.connect(database_url) as connection:
        if not connection.execute("SELECT FROM pg_extension WHERE extname = 'citus'").fetchall():
            return []
        return connection.execute("SELECT nodename, nodeport FROM pg_dist_node WHERE groupid > 0").fetchall()


def nodes(servers, settings=None):
    """Settings for a database on each server that has a part of it: one, but for Citus."""
    settings = settings or servers
    urls = (
        make_conninfo(settings.database_url, host=host, port=port)
        for host, port in _workers(servers.database_url)
    )
    return [settings, *(settings.model_copy(update={"database_url": url}) for url in urls)]


def create(servers, source):
    settings = with_new_name(servers)
    for node in nodes(servers):
        run_sql(node, DISCONNECT, source)  # An extension's daemon may be connected.
        run_sql(node, f"CREATE DATABASE {name_of(settings)} TEMPLATE {source}")
    if source == "template0" and (workers := _workers(servers.database_url)):
        for node in nodes(servers, settings):
            run_sql(node, "CREATE EXTENSION citus")
        (coordinator,) = run_sql(servers, "SELECT nodename, nodeport FROM pg_dist_node WHERE groupid = 0")
        run_sql(settings, "SELECT citus_set_coordinator_host(%s, %s)", *coordinator)
        with psycopg.connect(servers.database_url) as turn:  # It alters a role, which all databases share.
            turn.execute("SELECT pg_advisory_xact_lock(0)")
            for worker in workers:
                run_sql(settings, "SELECT citus_add_node(%s, %s)", *worker)
    return settings


def drop(servers, settings):
    frozen(servers, settings)
    for node in nodes(servers):
        run_sql(node, f"DROP DATABASE {name_of(settings)} WITH (FORCE)")


@contextmanager
def created(servers, source="template0"):
    settings = create(servers, source)
    try:
        yield settings
    finally:
        drop(servers, settings)


@contextmanager
def template(servers):
    from swipewatch.ingest.upgrade import open_store

    with created(servers) as settings:
        open_store(settings)
        yield frozen(servers, settings)


def frozen(servers, settings):
    """Its name. A database can't be copied while in use, and each extension's daemon connects to it."""
    name = name_of(settings)
    for node in nodes(servers):
        run_sql(node, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        run_sql(node, DISCONNECT, name)
    return name


@contextmanager
def clone(servers, template):
    with created(servers, template) as settings:
        run_sql(settings, NEW_ID)
        yield settings


def every_row(settings):
    tables = run_sql(settings, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    rows = " UNION ALL ".join(f"SELECT '{name}', to_jsonb(t)::text FROM {name} AS t" for (name,) in tables)
    return run_sql(settings, rows)
