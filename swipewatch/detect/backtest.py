"""What a condition would have hit in stored history."""

import asyncio
from collections import Counter
from contextlib import aclosing

import numpy as np

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import transactions_at
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.tables.rates import store_currency
from swipewatch.detect.caveats import DECIDED, CaveatCounts
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.language.categories import widened_tests
from swipewatch.detect.rescoring import rescorer_for
from swipewatch.detect.windows.offline.history import scan_snapshot
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.money import EXACT, PLACES
from swipewatch.domain.rules import Backtest, Caveat, DayHits, Place, StoppedAmounts
from swipewatch.domain.tallies import MONEY, OCCURRED, UNDER_REVIEW, Column, Units, addends
from swipewatch.domain.time import from_micros

MAX_SAMPLES = 10_000

_DAY = 86_400_000_000
_CURRENCY = c.Hash(c.CURRENCY)
_BILLED, _CONVERTED = Units(c.BILLING_AMOUNT, MONEY.scale), c.Present(c.BILLING_AMOUNT)


async def backtest(db: Database, condition: c.Expression, filter: Filter, *, amounts: bool) -> Backtest:
    """Amounts take time to read, so they are summed only if asked for."""
    totals, caveat_counts = _Totals(), CaveatCounts()
    async with reading(db) as snapshot:
        condition = c.rewritten(condition, await widened_tests(snapshot.connection, [condition]))
        rescorer = await rescorer_for(snapshot.connection, condition)
        parts = [*(rescorer.inputs if rescorer else [condition]), c.IS_FRAUD, DECIDED, UNDER_REVIEW]
        parts += [MONEY, _CURRENCY, _BILLED, _CONVERTED] if amounts else []

        def take(table: ColumnTable) -> None:
            if rescorer:
                fair = np.flatnonzero(rescorer.rescore(table))
                caveat_counts.skipped += table.size - len(fair)
                table = table.take(fair)
            caveat_counts.add(table)
            totals.add(table, table[condition], amounts=amounts)

        async with aclosing(scan_snapshot(snapshot, parts, filter)) as tables:
            async for table in tables:
                await asyncio.to_thread(take, table)
        examples = await transactions_at(snapshot.connection, list(totals.examples.values()), {"currency"})
        own_currency = await store_currency(snapshot.connection)
    currencies = {hash: t.currency for hash, t in zip(totals.examples, examples, strict=True)}
    return totals.result(
        currencies,
        own_currency,
        caveat_counts.skipped,
        list(caveat_counts.caveats(condition, rescorer, totals.pending)),
    )


class _Totals:
    def __init__(self) -> None:
        # Daily counts of all rows, hits, fraudulent hits and frauds, in that order.
        self._days: list[Counter[int]] = [Counter() for _ in range(4)]
        self.pending = 0
        self._hits: list[Place] = []
        self._missed: list[Place] = []
        self._units: Counter[tuple[int, int]] = Counter()
        self._billed, self._unconverted = [0, 0, 0], 0
        self.examples: dict[int, Place] = {}  # For the hash of each currency, a row that has it.

    def add(self, table: ColumnTable, hit: Column, *, amounts: bool) -> None:
        if not table.size:
            return
        fraud, day = table[c.IS_FRAUD], table[OCCURRED] // _DAY
        first_day, pending = int(day.min()), hit & table[UNDER_REVIEW]
        self.pending += int(pending.sum())
        for counter, days in zip(self._days, (day, day[hit], day[hit & fraud], day[fraud]), strict=True):
            counter.update(dict(enumerate(np.bincount(days - first_day).tolist(), first_day)))
        for samples, rows in ((self._hits, hit), (self._missed, fraud & ~hit)):
            samples += _places(table, np.flatnonzero(rows)[: MAX_SAMPLES - len(samples)])
        if amounts:
            self._unconverted += int(((hit | fraud) & ~table[_CONVERTED]).sum())
        for part, rows in enumerate((hit & fraud, fraud & ~hit, hit & ~fraud & ~pending) if amounts else ()):
            rows = np.flatnonzero(rows)
            currencies, units = table[_CURRENCY][rows], addends("sum", np.abs(table[MONEY][rows]))
            self._billed[part] += int(addends("sum", np.abs(table[_BILLED][rows])).sum())
            hashes, firsts = np.unique(currencies, return_index=True)
            for hash, place in zip(hashes.tolist(), _places(table, rows[firsts]), strict=True):
                self.examples[hash] = place
                self._units[hash, part] += int(units[currencies == hash].sum())

    def result(
        self, currencies: dict[int, str], own_currency: str, skipped: int, caveats: list[Caveat]
    ) -> Backtest:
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
            StoppedAmounts(own_currency, *(EXACT.multiply(units, PLACES) for units in self._billed)),
            self._unconverted,
            total,
            skipped,
            caveats,
            days,
            sorted(self._hits),
            sorted(self._missed),
        )


def _places(table: ColumnTable, rows: Column) -> list[Place]:
    return list(zip(map(from_micros, table[OCCURRED][rows].tolist()), table.seq[rows].tolist(), strict=True))
