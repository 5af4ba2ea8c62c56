"""The SQL of risk tables. Counts of transactions come from rollups wherever the planner finds one."""

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.cover import Snapshot, reading
from swipewatch.db.reports.dimensions import DIMENSION_SQL, key_columns, key_order
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.planner import facts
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
    p = Parameters()
    async with reading(db) as snapshot:
        rows = await snapshot.connection.fetch(
            f"WITH {_risks(snapshot, p, question)} SELECT * FROM risks "
            f"ORDER BY smoothed DESC, {_tie(question, question.by, 'key', p)} LIMIT {limit}",
            *p.values,
        )
    entries = [RiskEntry._make((*row[:-1], question.by.dimension)) for row in rows]
    return RiskTable(question, rows[0]["rate"] if rows else None, entries)


async def fetch_scores(
    db: Database, question: RiskQuestion, direction: Direction, limit: int
) -> list[RiskScore]:
    async with reading(db) as snapshot:
        p = Parameters()
        if question.unit is RiskUnit.TRANSACTION:
            tables = await _transactions_and_weights(snapshot, p, question, direction, limit)
        else:
            tables = f"{_risks(snapshot, p, question)}, {_WEIGHTS}"
        # NULL keys must join too. IS NOT DISTINCT FROM would do that, but rules out a hash join.
        rows = await snapshot.connection.fetch(
            f"""WITH {tables}
            SELECT unit, sum(weight)::float8 / {_SCALE} AS score FROM pairs
            JOIN weights ON coalesce('=' || pairs.key, '') = coalesce('=' || weights.key, '')
            GROUP BY unit ORDER BY score {direction}, {_tie(question, None, "unit", p)} LIMIT {limit}""",
            *p.values,
        )
    return [RiskScore(unit, score, question.unit) for unit, score in rows]


async def _transactions_and_weights(
    snapshot: Snapshot, p: Parameters, question: RiskQuestion, direction: Direction, limit: int
) -> str:
    """The CTEs `pairs` and `weights`, limited to the transactions that could be on the page.

    A transaction with one key has that key's score, so the top few keys supply the whole page.
    """
    snapshot.require_rows(question.where.reach().start)
    first, many = Parameters(), DIMENSION_SQL[question.by.dimension].many
    ahead = f"sum(units) OVER (ORDER BY weight {direction}) - sum(units) OVER (PARTITION BY weight)"
    rows = await snapshot.connection.fetch(
        f"WITH {_risks(snapshot, first, question)}, {_WEIGHTS} SELECT key, weight "
        f"FROM (SELECT *, {ahead} AS ahead FROM weights) AS keys WHERE {many} OR ahead < {limit}",
        *first.values,
    )
    keys, weights = [key for key, _ in rows], [weight for _, weight in rows]
    chosen = question.where if many else question.where.narrowed(In(question.by, tuple(keys)))
    (key,), joins = key_columns([question.by], p)
    return f"""
        pairs AS (SELECT {key} AS key, id AS unit FROM transactions AS t{joins} WHERE {where(chosen, p)}),
        weights (key, weight) AS (SELECT * FROM unnest({p(keys, "text[]")}, {p(weights, "bigint[]")}))"""


def _risks(snapshot: Snapshot, p: Parameters, question: RiskQuestion) -> str:
    """Common table expressions that end with `risks`."""
    count = _count_transactions if question.unit is RiskUnit.TRANSACTION else _count_holders
    smoothing = p(question.smoothing, "float8")
    return f"""{count(snapshot, p, question)}, risks AS (
        SELECT key, units, positives, positives::float8 / units / nullif(rate, 0) AS risk,
            (positives + {smoothing} * rate) / (units + {smoothing}) / nullif(rate, 0) AS smoothed, rate
        FROM counts, base
    )"""


def _count_transactions(snapshot: Snapshot, p: Parameters, question: RiskQuestion) -> str:
    def by_key(filter: Filter) -> str:
        return f"({facts(snapshot, p, filter, [question.by], ['count'])}) AS facts"

    # Not the sum of the entries: a transaction with two tags is in two of them.
    def total(filter: Filter) -> str:
        source = facts(snapshot, p, filter, [], ["count"])
        return f"(SELECT coalesce(sum(count), 0)::float8 FROM ({source}) AS facts)"

    return f"""counts AS (
        SELECT key, sum(units)::bigint AS units, sum(positives)::bigint AS positives FROM (
            SELECT k0 AS key, count AS units, 0 AS positives FROM {by_key(question.where)}
            UNION ALL SELECT k0, 0, count FROM {by_key(question.positives)}
        ) AS either GROUP BY key
    ), base AS MATERIALIZED (
        SELECT {total(question.positives)} / nullif({total(question.where)}, 0) AS rate
    )"""


def _count_holders(snapshot: Snapshot, p: Parameters, question: RiskQuestion) -> str:
    holder = Facet(Dimension(question.unit))
    return f"""pairs AS (
        SELECT DISTINCT k0 AS unit, k1 AS key
        FROM ({facts(snapshot, p, question.where, [holder, question.by], [])}) AS facts WHERE k0 IS NOT NULL
    ), positive AS (
        SELECT DISTINCT k0 AS unit
        FROM ({facts(snapshot, p, question.positives, [holder], [])}) AS facts WHERE k0 IS NOT NULL
    ), counts AS (
        SELECT key, count(*) AS units, count(positive.unit) AS positives
        FROM pairs LEFT JOIN positive USING (unit) GROUP BY key
    ), base AS MATERIALIZED (
        SELECT (SELECT count(*) FROM positive)::float8 / nullif(count(*), 0) AS rate
        FROM (SELECT DISTINCT unit FROM pairs) AS units
    )"""


def _tie(question: RiskQuestion, facet: Facet | None, key: str, p: Parameters) -> str:
    """The sort key that breaks ties. With no facet, `key` is a transaction's, card's or account's id."""
    if question.tie_salt and (facet is None or facet.dimension in (Dimension.CARD, Dimension.ACCOUNT)):
        return hidden_order(key, question.tie_salt, p)
    return key_order(facet, key) if facet else key
