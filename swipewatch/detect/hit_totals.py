"""Adds up what a condition hits in stored history, by today's labels."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.lookups import transactions_at
from swipewatch.db.tables.rates import store_currency
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.domain import conditions as c
from swipewatch.domain.money import EXACT, PLACES
from swipewatch.domain.rules import Backtest, Caveat, DayHits, Place, StoppedAmounts
from swipewatch.domain.tallies import MONEY, OCCURRED, UNDER_REVIEW, Column, Units, addends
from swipewatch.domain.time import from_micros

MAX_SAMPLES = 10_000

_DAY = 86_400_000_000
_CURRENCY = c.Hash(c.CURRENCY)
_BILLED, _CONVERTED = Units(c.BILLING_AMOUNT, MONEY.scale), c.Present(c.BILLING_AMOUNT)


def needed_columns(*, amounts: bool) -> list[c.Expression]:
    """Amounts take time to read, so they are summed only if asked for."""
    return [c.IS_FRAUD, UNDER_REVIEW, *([MONEY, _CURRENCY, _BILLED, _CONVERTED] if amounts else [])]


class HitTotals:
    def __init__(self, *, amounts: bool) -> None:
        self._amounts = amounts
        # Daily counts of all rows, hits, fraudulent hits and frauds, in that order.
        self._days: list[Counter[int]] = [Counter() for _ in range(4)]
        self.pending = 0
        self._hits: list[Place] = []
        self._missed: list[Place] = []
        self._units: Counter[tuple[int, int]] = Counter()
        self._billed, self._unconverted = [0, 0, 0], 0
        self._examples: dict[int, Place] = {}  # For the hash of each currency, a row that has it.

    def add(self, table: ColumnTable, hit: Column) -> None:
        if not table.size:
            return
        fraud, day = table[c.IS_FRAUD], table[OCCURRED] // _DAY
        first_day, pending = int(day.min()), hit & table[UNDER_REVIEW]
        self.pending += int(pending.sum())
        for counter, days in zip(self._days, (day, day[hit], day[hit & fraud], day[fraud]), strict=True):
            counter.update(dict(enumerate(np.bincount(days - first_day).tolist(), first_day)))
        for samples, rows in ((self._hits, hit), (self._missed, fraud & ~hit)):
            samples += _places(table, np.flatnonzero(rows)[: MAX_SAMPLES - len(samples)])
        if not self._amounts:
            return
        self._unconverted += int(((hit | fraud) & ~table[_CONVERTED]).sum())
        for part, rows in enumerate((hit & fraud, fraud & ~hit, hit & ~fraud & ~pending)):
            rows = np.flatnonzero(rows)
            currencies, units = table[_CURRENCY][rows], addends("sum", np.abs(table[MONEY][rows]))
            self._billed[part] += int(addends("sum", np.abs(table[_BILLED][rows])).sum())
            hashes, firsts = np.unique(currencies, return_index=True)
            for hash, place in zip(hashes.tolist(), _places(table, rows[firsts]), strict=True):
                self._examples[hash] = place
                self._units[hash, part] += int(units[currencies == hash].sum())

    async def result(
        self, connection: Connection, skipped: int = 0, caveats: Iterable[Caveat] = ()
    ) -> Backtest:
        """The connection must still be in the snapshot that the rows were read in."""
        examples = await transactions_at(connection, list(self._examples.values()), {"currency"})
        currencies = {hash: t.currency for hash, t in zip(self._examples, examples, strict=True)}
        days = [
            DayHits(from_micros(day * _DAY), *(counter[day] for counter in self._days))
            for day in sorted(+self._days[0])
        ]
        amounts = [
            StoppedAmounts(code, *(EXACT.multiply(self._units[hash, part], PLACES) for part in range(3)))
            for hash, code in sorted(currencies.items(), key=lambda pair: pair[1])
        ]
        total, hits, caught, frauds = (counter.total() for counter in self._days)
        return Backtest(
            hits,
            self.pending,
            caught,
            frauds,
            amounts,
            StoppedAmounts(
                await store_currency(connection), *(EXACT.multiply(units, PLACES) for units in self._billed)
            ),
            self._unconverted,
            total,
            skipped,
            list(caveats),
            days,
            sorted(self._hits),
            sorted(self._missed),
        )


def _places(table: ColumnTable, rows: Column) -> list[Place]:
    return list(zip(map(from_micros, table[OCCURRED][rows].tolist()), table.seq[rows].tolist(), strict=True))
