"""Throwaway databases. Migrating takes a while, so it is done once and each test gets a copy."""

import secrets
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict

from loadtest import databases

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
    url = databases.url_of(servers.database_url, f"swipewatch_test_{secrets.token_hex(6)}")
    return servers.model_copy(update={"database_url": url})


def nodes(servers, settings=None):
    """Settings for a database on each server that has a part of it: one, but for Citus."""
    urls = databases.on_each_node(servers.database_url, (settings or servers).database_url)
    return [servers.model_copy(update={"database_url": url}) for url in urls]


def create(servers, source):
    settings = with_new_name(servers)
    databases.create(servers.database_url, name_of(settings), source)
    return settings


def drop(servers, settings):
    databases.drop(servers.database_url, name_of(settings))


@contextmanager
def created(servers, source=None):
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
    """Its name. A database can't be copied while in use."""
    databases.close(servers.database_url, name_of(settings))
    return name_of(settings)


@contextmanager
def clone(servers, template):
    with created(servers, template) as settings:
        run_sql(settings, NEW_ID)
        yield settings


def every_row(settings):
    tables = run_sql(settings, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    rows = " UNION ALL ".join(f"SELECT '{name}', to_jsonb(t)::text FROM {name} AS t" for (name,) in tables)
    return run_sql(settings, rows)
