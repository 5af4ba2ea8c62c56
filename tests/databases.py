"""Throwaway databases. Migrating takes a while, so it is done once and each test gets a copy."""

import re
import secrets
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict

# The store's id keeps its keys and channels in Redis apart from every other test's.
NEW_ID = "UPDATE store SET id = gen_random_uuid()"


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


def create(servers, source):
    settings = with_new_name(servers)
    run_sql(servers, f"CREATE DATABASE {name_of(settings)} TEMPLATE {source}")
    return settings


def drop(servers, settings):
    run_sql(servers, f"DROP DATABASE {name_of(settings)} WITH (FORCE)")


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
    """Its name. A database can't be copied while in use, and TimescaleDB's scheduler connects to each."""
    name = name_of(settings)
    run_sql(servers, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    run_sql(servers, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", name)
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
