"""The SQL of risk tables. Counts of transactions come from rollups wherever the planner finds one.

Two large sides meet in a FULL join, which PostgreSQL must hash or sort. For any other join, if it expects few
rows, it compares every row with every other. Each row on the right has a match, so FULL adds none to LEFT.
"""

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.dimensions import DIMENSION_SQL, key_columns, key_order, with_keys
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.planner import facts
from swipewatch.db.reports.snapshots import Engine, Read
from swipewatch.db.sql import Parameters, hidden_order
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter, In
from swipewatch.domain.ordering import Direction
from swipewatch.domain.risk import RiskEntry, RiskQuestion, RiskScore, RiskTable, RiskUnit

# Logarithms are added as whole numbers, so that units with the same values tie exactly.
_SCALE = 2**50
# With no smoothing a risk can be 0, whose logarithm no Float holds.
_LEAST_RISK = "1e-300"
_WEIGHTS = f"""weights AS MATERIALIZED (
    SELECT key, units, (ln(greatest(smoothed, {_LEAST_RISK})) * {_SCALE})::bigint AS weight
    FROM risks WHERE rate > 0
)"""


async def fetch_table(db: Database, question: RiskQuestion, limit: int) -> RiskTable:
    async def report(engine: Engine) -> RiskTable:
        p, by = engine.parameters(), question.by
        sql = f"""WITH {_risks(engine, p, question)}
            SELECT {p.key_text(by, "key")}, units, positives, risk, smoothed, rate FROM risks
            ORDER BY smoothed DESC, {key_order(by, "risks.key", question.tie_salt, p)} LIMIT {limit}"""
        rows = await engine.fetch(sql, p)
        entries = [RiskEntry._make((*row[:-1], by.dimension)) for row in rows]
        return RiskTable(question, rows[0][-1] if rows else None, entries)

    return await run_report(db, report, question.where, question.positives)


async def fetch_scores(
    db: Database, question: RiskQuestion, direction: Direction, limit: int
) -> list[RiskScore]:
    async def report(engine: Engine) -> list[RiskScore]:
        p = engine.parameters()
        if question.unit is RiskUnit.TRANSACTION:
            tables, unit = await _transactions_and_weights(engine, p, question, direction, limit), "unit"
            join = "JOIN"  # The weights are few, and Citus can make this join on the workers.
        else:
            join = "FULL JOIN"
            tables = f"{_risks(engine, p, question)}, {_WEIGHTS}"
            unit = p.key_text(Facet(Dimension(question.unit)), "unit")
        sql = f"""WITH {tables}
            SELECT {unit}, sum(weight)::float8 / {_SCALE} AS score
            FROM pairs {join} weights ON {p.same("pairs.key", "weights.key")}
            GROUP BY unit HAVING count(weight) > 0
            ORDER BY score {direction}, {hidden_order(unit, question.tie_salt, p)} LIMIT {limit}"""
        return [RiskScore(unit, score, question.unit) for unit, score in await engine.fetch(sql, p)]

    return await run_report(db, report, question.where, question.positives)


async def fetch_shared_keys(db: Database, by: Facet, filter: Filter, limit: int) -> list[str]:
    """The keys that too many people share for any to be one person's, the most shared first.

    A card counts as a person where its transaction has no account.
    """

    async def report(engine: Engine) -> list[str]:
        p = engine.parameters()
        source = facts(engine, p, filter, [by, Facet(Dimension.ACCOUNT), Facet(Dimension.CARD)], [])
        people = "count(DISTINCT k1) + count(DISTINCT CASE WHEN k1 IS NULL THEN k2 END)"
        sql = f"""SELECT {p.key_text(by, "k0")} FROM ({source}) AS facts WHERE k0 IS NOT NULL GROUP BY k0
            HAVING {people} >= {int(db.settings.limits.people_per_shared_value)}
            ORDER BY {people} DESC, 1 LIMIT {int(limit)}"""
        return [key for (key,) in await engine.fetch(sql, p)]

    return await run_report(db, report, filter)


async def _transactions_and_weights(
    engine: Engine, p: Parameters, question: RiskQuestion, direction: Direction, limit: int
) -> str:
    """The CTEs `pairs` and `weights`, limited to the transactions that could be on the page.

    A transaction with one key has that key's score, so the top few keys supply the whole page.
    """
    engine.require_rows(question.where.reach().start)
    first, by, many = engine.parameters(), question.by, DIMENSION_SQL[question.by.dimension].many
    ahead = f"sum(units) OVER (ORDER BY weight {direction}) - sum(units) OVER (PARTITION BY weight)"
    sql = f"""WITH {_risks(engine, first, question)}, {_WEIGHTS}
        SELECT {first.key_text(by, "key")}, weight FROM (SELECT *, {ahead} AS ahead FROM weights) AS t
        WHERE {many} OR ahead < {limit}"""
    rows = await engine.fetch(sql, first)
    keys, weights = [key for key, _ in rows], [weight for _, weight in rows]
    chosen = question.where if many else question.where.narrowed(In(by, tuple(keys)))
    engine.will_read([Read(None, [chosen.span], chosen)])
    (key,), source = key_columns([by], p), with_keys("transactions AS t", [by], p)
    return f"""
        pairs AS (SELECT {p.key_text(by, key)} AS key, id AS unit FROM {source} WHERE {where(chosen, p)}),
        weights (key, weight) AS (SELECT unnest({p(keys, "text[]")}), unnest({p(weights, "bigint[]")}))"""


def _risks(engine: Engine, p: Parameters, question: RiskQuestion) -> str:
    """Common table expressions that end with `risks`."""
    count = _count_transactions if question.unit is RiskUnit.TRANSACTION else _count_holders
    smoothing = p(question.smoothing, "float8")
    return f"""{count(engine, p, question)}, risks AS (
        SELECT key, units, positives, positives::float8 / units / nullif(rate, 0) AS risk,
            (positives + {smoothing} * rate) / (units + {smoothing}) / nullif(rate, 0) AS smoothed, rate
        FROM counts, base
    )"""


def _count_transactions(engine: Engine, p: Parameters, question: RiskQuestion) -> str:
    def by_key(filter: Filter) -> str:
        return f"({facts(engine, p, filter, [question.by], ['count'])}) AS facts"

    # Not the sum of the entries: a transaction with two tags is in two of them.
    def total(filter: Filter) -> str:
        source = facts(engine, p, filter, [], ["count"])
        return f"(SELECT coalesce(sum(count), 0)::float8 FROM ({source}) AS facts)"

    return f"""counts AS (
        SELECT key, sum(units)::bigint AS units, sum(positives)::bigint AS positives FROM (
            SELECT k0 AS key, count AS units, 0 AS positives FROM {by_key(question.where)}
            UNION ALL SELECT k0, 0, count FROM {by_key(question.positives)}
        ) AS either GROUP BY key
    ), base AS MATERIALIZED (
        SELECT {total(question.positives)} / nullif({total(question.where)}, 0) AS rate
    )"""


def _count_holders(engine: Engine, p: Parameters, question: RiskQuestion) -> str:
    holder = Facet(Dimension(question.unit))
    return f"""pairs AS (
        SELECT DISTINCT k0 AS unit, k1 AS key
        FROM ({facts(engine, p, question.where, [holder, question.by], [])}) AS facts WHERE k0 IS NOT NULL
    ), positive AS (
        SELECT DISTINCT k0 AS unit
        FROM ({facts(engine, p, question.positives, [holder], [])}) AS facts WHERE k0 IS NOT NULL
    ), counts AS (
        SELECT key, count(*) AS units, count(positive.unit) AS positives
        FROM pairs FULL JOIN positive USING (unit) GROUP BY key
    ), base AS MATERIALIZED (
        SELECT (SELECT count(*) FROM positive)::float8 / nullif(count(*), 0) AS rate
        FROM (SELECT DISTINCT unit FROM pairs) AS units
    )"""
