"""Settles the store's currency, in which billing amounts are kept."""

import logging
from typing import Any

import psycopg

from swipewatch.db.admin.backends import UNLIMITED_DECOMPRESSION
from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.rollups.declarations import LOSSES, PAYMENTS, ROLLUPS
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import locked, preparing
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST
from swipewatch.settings import Settings

log = logging.getLogger(__name__)

_HAS_RATES = "EXISTS (SELECT FROM rates)"
_HAS_BILLING_AMOUNTS = """
    SELECT EXISTS (SELECT 1 FROM transactions WHERE billing_amount IS NOT NULL AND occurred_at >= $1 LIMIT 1)
"""
_FIRST_CHANGED_DAY = "SELECT min(day)::timestamp AT TIME ZONE 'UTC' FROM day_versions WHERE version > $1"


def adopt_setting(connection: psycopg.Connection[Any], settings: Settings) -> None:
    """A store takes the setting's currency until it holds data, and keeps its own from then on.

    Otherwise one command that is run with another setting would change the meaning of every billing amount.
    """
    ((own, empty),) = connection.execute(f"SELECT currency, arrivals = 0 AND NOT {_HAS_RATES} FROM store")
    if own == settings.currency or (own and "currency" not in settings.model_fields_set):
        return
    if own and not empty:
        log.warning(
            "Billing amounts are in the store's currency, %s, and not in SWIPEWATCH_CURRENCY. "
            "To change it: swipewatch set-currency %s",
            own,
            settings.currency,
        )
        return
    connection.execute("UPDATE store SET currency = %s", [settings.currency])
    connection.execute(UNLIMITED_DECOMPRESSION)
    connection.execute("UPDATE transactions SET unconverted = true WHERE currency <> %s", [settings.currency])


async def change_currency(db: Database, currency: str) -> None:
    """The caller must then mark anew which transactions are unconverted."""
    async with preparing(db) as connection:
        version = await connection.fetchval("SELECT version FROM store")
        converted = await connection.fetchval(_HAS_BILLING_AMOUNTS, EARLIEST)
        async with locked(connection) as write:
            if write.currency == currency:
                return
            converted = converted or await _billed_since(connection, version)
            if converted or await connection.fetchval(f"SELECT {_HAS_RATES}"):
                raise Refusal(
                    f"the store has rates or billing amounts in {write.currency}, which can't be restated: "
                    "export its transactions, and import them into a new store"
                )
            await connection.execute("UPDATE store SET currency = $1", currency)
            # The days that retention has dropped were totalled in the old currency.
            await connection.execute(
                "UPDATE rollups SET complete_from = $1 WHERE name = ANY($2)",
                write.kept_from,
                [rollup.name for rollup in ROLLUPS if rollup.family.total_set in (PAYMENTS, LOSSES)],
            )
            write.changed(HISTORY)


async def _billed_since(connection: Connection, version: int) -> bool:
    """Decisions wait for this, so it reads only from the first day that has changed since that version."""
    start = await connection.fetchval(_FIRST_CHANGED_DAY, version)
    return start is not None and bool(await connection.fetchval(_HAS_BILLING_AMOUNTS, start))
