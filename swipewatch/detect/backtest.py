"""What a condition would have hit in stored history."""

import asyncio
from collections import Counter
from contextlib import aclosing

import numpy as np

from swipewatch.db.cover import reading
from swipewatch.db.database import Database
from swipewatch.db.history import transactions_at
from swipewatch.db.windows import instant
from swipewatch.detect.history import scan_snapshot
from swipewatch.detect.model.active import Scorer, active_scorer
from swipewatch.detect.model.features import matrix_of
from swipewatch.detect.table import Table, leaves
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.money import EXACT, PLACES
from swipewatch.domain.rules import Backtest, DayHits, Place, StoppedAmounts
from swipewatch.domain.tallies import MONEY, Column, addends

MAX_SAMPLES = 10_000

_DAY = 86_400_000_000
_CURRENCY = c.Hash(c.CURRENCY)


async def backtest(db: Database, condition: c.Expression, filter: Filter, *, amounts: bool) -> Backtest:
    """Amounts take time to read, so they are summed only if asked for."""
    nodes = list(c.walk(condition))
    async with reading(db) as snapshot:
        scored = c.SCORE in nodes or c.RISK_SCORE in nodes
        scorer = await active_scorer(snapshot.connection) if scored else None
        parts = [condition]
        if scored:  # The condition itself must wait for today's scores.
            parts = [*leaves([condition, c.SCORE, c.RISK_SCORE], hashed=True)]
            parts += [
                *(node for node in nodes if isinstance(node, c.Window)),
                *(scorer.inputs if scorer else ()),
            ]
        parts += [c.IS_FRAUD, MONEY, _CURRENCY] if amounts else [c.IS_FRAUD]
        totals = _Totals()

        def take(table: Table) -> None:
            if scored:
                _rescore(table, scorer)
            totals.add(table, table[condition], amounts=amounts)

        async with aclosing(scan_snapshot(snapshot, parts, filter)) as tables:
            async for table in tables:
                await asyncio.to_thread(take, table)
        witnesses = await transactions_at(snapshot.connection, list(totals.witnesses.values()), {"currency"})
    return totals.result({hash: t.currency for hash, t in zip(totals.witnesses, witnesses, strict=True)})


def _rescore(table: Table, scorer: Scorer | None) -> None:
    """Today's model gives the score, and the risk score too unless the sender gave one."""
    senders = ~np.isnan(table[c.RISK_SCORE]) & (table[c.RISK_SCORE] != table[c.SCORE])
    table[c.SCORE] = scorer.score(matrix_of(table, scorer.inputs)) if scorer else np.full(table.size, np.nan)
    if scorer:
        table[c.RISK_SCORE] = np.where(senders, table[c.RISK_SCORE], table[c.SCORE])


class _Totals:
    def __init__(self) -> None:
        # For each of: all rows, hits, hits that are fraud, and fraud; how many there are on each day.
        self._days: list[Counter[int]] = [Counter() for _ in range(4)]
        self._hits: list[Place] = []
        self._missed: list[Place] = []
        self._units: Counter[tuple[int, int]] = Counter()
        self.witnesses: dict[int, Place] = {}  # For the hash of each currency, a row that has it.

    def add(self, table: Table, hit: Column, *, amounts: bool) -> None:
        if not table.size:
            return
        fraud, day = table[c.IS_FRAUD], table.time // _DAY
        for counter, days in zip(self._days, (day, day[hit], day[hit & fraud], day[fraud]), strict=True):
            counter.update(dict(enumerate(np.bincount(days - day[0]).tolist(), int(day[0]))))
        for samples, rows in ((self._hits, hit), (self._missed, fraud & ~hit)):
            samples += _places(table, np.flatnonzero(rows)[: MAX_SAMPLES - len(samples)])
        for part, rows in enumerate((hit & fraud, fraud & ~hit, hit & ~fraud) if amounts else ()):
            rows = np.flatnonzero(rows)
            currencies, units = table[_CURRENCY][rows], addends("sum", np.abs(table[MONEY][rows]))
            hashes, firsts = np.unique(currencies, return_index=True)
            for hash, place in zip(hashes.tolist(), _places(table, rows[firsts]), strict=True):
                self.witnesses[hash] = place
                self._units[hash, part] += int(units[currencies == hash].sum())

    def result(self, currencies: dict[int, str]) -> Backtest:
        days = [
            DayHits(instant(day * _DAY), *(counter[day] for counter in self._days))
            for day in sorted(+self._days[0])
        ]
        amounts = [
            StoppedAmounts(code, *(EXACT.multiply(self._units[hash, part], PLACES) for part in range(3)))
            for hash, code in sorted(currencies.items(), key=lambda pair: pair[1])
        ]
        total, hits, caught, frauds = (counter.total() for counter in self._days)
        return Backtest(hits, caught, frauds, amounts, total, days, self._hits, self._missed)


def _places(table: Table, rows: Column) -> list[Place]:
    return list(zip(map(instant, table.time[rows].tolist()), table.seq[rows].tolist(), strict=True))
