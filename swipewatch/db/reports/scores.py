"""The SQL of reports on the scores that live transactions were given: a model's rival, and its drift."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from swipewatch.db.amounts import BILLING_AMOUNT
from swipewatch.db.connection.database import Database
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.snapshots import Engine, Read
from swipewatch.db.sql import Parameters
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.drift import BAND_BITS, BAND_MASK, FIRST_BAND_BIT
from swipewatch.domain.filter import Compare, Facet, Filter

# Scores are counted in levels: quarters of a point from 1 up, and below that tenths of a power of ten.
_LEVELS_PER_POINT, _LEVELS_PER_DECADE = 4, 10
_LEVEL = f"""(CASE WHEN t.{{0}} >= 1 THEN floor(t.{{0}} * {_LEVELS_PER_POINT})
    ELSE floor(log10(greatest(t.{{0}}, 1e-7)) * {_LEVELS_PER_DECADE}) END)::integer"""


class ScorePair(NamedTuple):
    """Transactions that two models scored alike, each score rounded down a little."""

    champion: float
    challenger: float
    fraud: bool
    currency: str
    victim: int  # Frauds on one card have the same number.
    transactions: int
    amount: Decimal
    billed: Decimal


async def fetch_score_pairs(db: Database, filter: Filter, champion: int, challenger: int) -> list[ScorePair]:
    filter = filter.narrowed(Compare("model_id", "=", champion), Compare("challenger_id", "=", challenger))

    async def report(engine: Engine) -> list[ScorePair]:
        p = engine.parameters()
        # Victims are numbered by their text, so that a seeded resampling draws the same in both engines.
        victims = f"{p.key_text(Facet(Dimension.CARD), 'victim')}, lone"
        sql = f"""
            SELECT champion, challenger, fraud, currency, dense_rank() OVER (ORDER BY {victims}) AS number,
                count(*), sum(amount), coalesce(sum(billed), 0)
            FROM (
                SELECT {_LEVEL.format("score")} AS champion,
                    {_LEVEL.format("challenger_score")} AS challenger,
                    (t.label = 'FRAUD') IS TRUE AS fraud, t.currency, abs(t.amount) AS amount,
                    abs({BILLING_AMOUNT}) AS billed,
                    CASE WHEN t.label = 'FRAUD' THEN t.card END AS victim,
                    CASE WHEN t.label = 'FRAUD' AND t.card IS NULL THEN t.seq END AS lone
                FROM {_rows(engine, filter, p)}
            ) AS scored
            GROUP BY victim, lone, champion, challenger, fraud, currency
            ORDER BY number, champion, challenger, fraud, currency"""
        return [ScorePair(_score(a), _score(b), *rest) for a, b, *rest in await engine.fetch(sql, p)]

    return await run_report(db, report, filter)


async def fetch_band_counts(
    db: Database, filter: Filter, model: int, sizes: Sequence[int]
) -> list[list[int]]:
    """For each of the model's distributions, whose numbers of bands are `sizes`, the count in each band."""
    filter = filter.narrowed(Compare("model_id", "=", model))

    async def report(engine: Engine) -> list[list[int]]:
        p, counts = engine.parameters(), [[0] * size for size in sizes]
        slots = ", ".join(f"({slot})" for slot in range(len(sizes)))
        sql = f"""
            SELECT slot, (drift_marks >> ({FIRST_BAND_BIT} + {BAND_BITS} * slot)) & {BAND_MASK}, count(*)
            FROM (SELECT t.drift_marks
                FROM {_rows(engine, filter, p)}) AS scored, (VALUES {slots}) AS s (slot)
            WHERE drift_marks IS NOT NULL GROUP BY 1, 2"""
        for slot, band, count in await engine.fetch(sql, p):
            counts[slot][band] = count
        return counts

    return await run_report(db, report, filter)


def _rows(engine: Engine, filter: Filter, p: Parameters) -> str:
    engine.require_kept(filter)
    engine.will_read([Read(None, [filter.span], filter)])
    return f"transactions AS t WHERE {where(filter, p)}"


def _score(level: int) -> float:
    return level / _LEVELS_PER_POINT if level > 0 else float(10 ** (level / _LEVELS_PER_DECADE))
