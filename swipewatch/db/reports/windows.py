"""Fetches what a measure is made of, for every key and many windows of time, as NumPy columns.

The windows' edges cut time into cells. The engine totals each key's cells, and `monitors.readings` adds those
up into windows, so that windows which overlap share one read.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.metrics import sightings_sql
from swipewatch.db.reports.planner import facts, fold, key_names, key_texts
from swipewatch.db.reports.snapshots import Engine
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import AnyOf, Facet, Filter
from swipewatch.domain.metrics import DISTINCT, Formula
from swipewatch.domain.monitors import Key
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import Span

# Money is fetched in whole ten-thousandths, which floats add and subtract exactly.
MONEY_UNITS = 10_000


class Entries(NamedTuple):
    """One total for each key and cell that has any. Cell `n` begins at the `n`th cut, counting from 1."""

    key: NDArray[np.int64]  # An index into `Cells.keys`.
    cell: NDArray[np.int64]
    value: NDArray[np.float64]
    # For a distinct count, the last earlier cell in which the same values were seen, or 0. A window that
    # includes that cell has counted them already.
    before: NDArray[np.int64] | None = None


class Cells(NamedTuple):
    keys: list[Key]
    totals: dict[str, Entries]  # By name: "count", and all that the formula needs.


async def fetch_window_cells(
    db: Database,
    filter: Filter,
    by: Sequence[Facet],
    formula: Formula,
    spans: Sequence[Span],
    cuts: Sequence[datetime],
) -> Cells:
    """Reads only `spans`, which are in order, and begin and end at some of the sorted `cuts`."""
    whole = Filter(Span(spans[0].start, spans[-1].end), filter.tests)
    read = whole.narrowed(AnyOf(tuple(map(Filter, spans)))) if len(spans) > 1 else whole
    most = db.settings.limits.monitor_cells

    async def report(engine: Engine) -> Cells:
        numbers: dict[Key, int] = {}
        found = {}
        for name in formula.needs & DISTINCT.keys():
            p = engine.parameters()
            sightings = sightings_sql(engine, p, read, by, name, cuts, overlapping=True)
            columns = ["cell", "coalesce(before, 0)", "count"]
            key, cell, before, count = await _columns(engine, p, sightings, by, columns, numbers, most)
            found[name] = Entries(key, cell.astype(np.int64), count, before.astype(np.int64))

        p, totals = engine.parameters(), sorted({"count", *formula.needs} - DISTINCT.keys())
        names = [*key_names(len(by)), "cell"]
        sums = (f"{fold(name, p)} AS {name}" for name in totals)
        cells = f"""SELECT {", ".join([*names[:-1], f"{p.cell('occurred_at', cuts)} AS cell", *sums])}
            FROM ({facts(engine, p, read, by, totals, cuts)}) AS facts GROUP BY {", ".join(names)}"""
        columns = [
            f"{name} * {MONEY_UNITS if formula.money and name == formula.of else 1}" for name in totals
        ]
        key, cell, *values = await _columns(engine, p, cells, by, ["cell", *columns], numbers, most)
        cell = cell.astype(np.int64)
        found |= {name: Entries(key, cell, value) for name, value in zip(totals, values, strict=True)}
        return Cells(list(numbers), found)

    return await run_report(db, report, read)


async def _columns(
    engine: Engine,
    p: Parameters,
    cells: str,
    by: Sequence[Facet],
    columns: Sequence[str],
    numbers: dict[Key, int],
    most: int,
) -> list[NDArray[Any]]:
    """The key's number and each of `columns`, for every row of `cells`. It numbers the keys that are new.

    The engine sends a row of arrays for each key, which is many times quicker to receive than a row for each
    cell.
    """
    width, arrays = len(by), [f"array_agg(({column})::float8)" for column in columns]
    rows = await engine.fetch(
        f"""SELECT {", ".join([*key_texts(by, p), *arrays])} FROM ({cells} LIMIT {most + 1}) AS cells
        GROUP BY {", ".join(key_names(width)) or "()"} HAVING count(*) > 0""",
        p,
    )
    sizes = [len(row[width]) for row in rows]
    if sum(sizes) > most:
        raise Refusal(
            f"this is over the limit of {most:,} totals of a key and a time: "
            "take a shorter range, a narrower filter or a coarser grouping",
            code="LIMIT",
        )
    keys = np.array([numbers.setdefault(tuple(row[:width]), len(numbers)) for row in rows], np.int64)
    values = (chain.from_iterable(row[at] for row in rows) for at in range(width, width + len(columns)))
    return [np.repeat(keys, sizes), *(np.fromiter(each, np.float64) for each in values)]
