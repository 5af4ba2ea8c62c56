"""Groups, in two steps: all of them are ranked by what the order needs, then one page is measured in full."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from swipewatch.db.cohorts import Cohort, Member
from swipewatch.db.cover import Snapshot, reading
from swipewatch.db.database import Database
from swipewatch.db.facets import READINGS, key_order
from swipewatch.db.metrics import Key, measure
from swipewatch.db.planner import facts, fold, key_names
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import Dimension, Facet
from swipewatch.domain.metrics import DISTINCT, RISK_SCALE, Bound, Measure, Metrics
from swipewatch.domain.ordering import Direction
from swipewatch.domain.problems import Refusal


class GroupsQuery(NamedTuple):
    cohort: Cohort
    by: tuple[Facet, ...]
    order: Measure
    direction: Direction
    thresholds: tuple[Bound, ...]
    offset: int
    limit: int
    wanted: frozenset[str]
    # If set, ties between cards or accounts go by a salted hash, so that order says nothing of an identity.
    tie_salt: str | None = None


@dataclass(frozen=True)
class _Formula:
    template: str  # Over the totals and distinct counts that `needs` names.
    needs: tuple[str, ...]
    money: bool = False


def _plain(name: str, *, money: bool = False) -> _Formula:
    return _Formula("{0}", (name,), money)


_FORMULAS = {
    Measure.COUNT: _plain("count"),
    Measure.CARD_COUNT: _plain("card_count"),
    Measure.MERCHANT_COUNT: _plain("merchant_count"),
    Measure.APPROVAL_RATE: _Formula(
        "{0}::float8 / nullif({0} + {1}, 0)", ("approved_count", "declined_count")
    ),
    Measure.FRAUD_COUNT: _plain("fraud_count"),
    Measure.FRAUD_RATE: _Formula("{0}::float8 / {1}", ("fraud_count", "count")),
    Measure.FLAGGED_COUNT: _plain("flagged_count"),
    Measure.MEAN_RISK_SCORE: _Formula(
        f"{{0}} / nullif({{1}}, 0) / {RISK_SCALE}", ("risk_total", "risk_count")
    ),
    Measure.TOTAL_AMOUNT: _plain("total", money=True),
    Measure.MEAN_AMOUNT: _Formula("round({0}::numeric(60, 24) / {1}, 4)", ("total", "count"), money=True),
    Measure.FRAUD_AMOUNT: _plain("fraud_total", money=True),
}
_IDENTITIES = (Dimension.CARD, Dimension.ACCOUNT)
_MIXED = Refusal(
    "these transactions are in several currencies, whose amounts can't be "
    "ordered or compared: set `where.currency`",
    code="MIXED_CURRENCIES",
    field="currency",
)


async def fetch_groups(
    db: Database, query: GroupsQuery, members: list[Member]
) -> list[list[tuple[Key, Metrics]] | Refusal]:
    cohort, width = query.cohort, len(query.cohort.pinned)
    async with reading(db) as snapshot:
        ranked, mixed = await _rank(snapshot, query, members)
        page = {key: count for member in members for key, count in ranked[member]}
        if query.wanted == {"count"} or not page:
            metrics = {key: Metrics(count=count) for key, count in page.items()}
        else:
            groups = Cohort(cohort.shared, cohort.pinned + query.by)
            cells = await measure(snapshot, groups.covering(list(page)), groups.pinned, query.wanted)
            metrics = {key: cells[key].whole() for key in page}
    return [
        _MIXED if member in mixed else [(key[width:], metrics[key]) for key, _ in ranked[member]]
        for member in members
    ]


async def _rank(
    snapshot: Snapshot, query: GroupsQuery, members: list[Member]
) -> tuple[defaultdict[Key, list[tuple[Key, int]]], set[Key]]:
    """Each member's page of whole keys with their counts, and the members that mix currencies."""
    p, width = Parameters(), len(query.cohort.pinned)
    names = key_names(width + len(query.by))
    used = {query.order, *(threshold.measure for threshold in query.thresholds)}
    groups = _groups_sql(snapshot, p, query, members, used)
    pins = ", ".join(names[:width])
    partition = f"PARTITION BY {pins}" if pins else ""
    ties = [_tie(query, facet, name, p) for facet, name in zip(query.by, names[width:], strict=True)]
    order = ", ".join([f"by_{query.order} {query.direction} NULLS LAST", *ties])
    passes = " AND ".join(
        f"by_{measure} {operator} {p(Decimal(repr(value)), 'numeric')}"
        for measure, operator, value in query.thresholds
    )
    passing = f"SELECT * FROM groups WHERE {passes or 'true'}"
    offset, limit = p(query.offset, "bigint"), p(query.limit, "bigint")
    if len(members) == 1:
        page = f"{passing} ORDER BY {order} OFFSET {offset} LIMIT {limit}"
    else:
        page = (
            f"SELECT * FROM (SELECT *, row_number() OVER ({partition} ORDER BY {order}) AS place "
            f"FROM ({passing}) AS passing) AS placed WHERE place > {offset} AND place <= {offset} + {limit}"
        )
    sql = (
        f"WITH groups AS ({groups}) (SELECT {', '.join(names)}, count FROM ({page}) AS page ORDER BY {order})"
    )
    if any(_FORMULAS[measure].money for measure in used):
        # A row with no count says that its member's transactions are in several currencies.
        blanks = ", ".join([*names[:width], *["NULL"] * (len(query.by) + 1)])
        sql += f" UNION ALL SELECT {blanks} FROM groups GROUP BY {pins or '()'}"
        sql += " HAVING min(lowest) < max(highest)"
    ranked: defaultdict[Key, list[tuple[Key, int]]] = defaultdict(list)
    mixed = set()
    for row in await snapshot.connection.fetch(sql, *p.values):
        if row["count"] is None:
            mixed.add(row[:width])
        else:
            ranked[row[:width]].append((row[:-1], row["count"]))
    return ranked, mixed


def _groups_sql(
    snapshot: Snapshot, p: Parameters, query: GroupsQuery, members: list[Member], used: set[Measure]
) -> str:
    """Every group, with its count and a column by_<MEASURE> for each measure used."""
    keys = [*query.cohort.pinned, *query.by]
    names = ", ".join(key_names(len(keys)))
    needs = {"count", *(name for measure in used for name in _FORMULAS[measure].needs)}
    aggregates = {name: fold(name) for name in needs - DISTINCT.keys()}
    totals = set(aggregates)
    for name in sorted(needs & DISTINCT.keys()):
        aggregates[name] = f"count(DISTINCT k{len(keys)})"
        keys.append(Facet(DISTINCT[name]))
    columns = [f"{aggregates['count']} AS count"]
    for each in sorted(used):
        formula = _FORMULAS[each]
        columns.append(
            f"{formula.template.format(*(aggregates[name] for name in formula.needs))} AS by_{each}"
        )
    if any(_FORMULAS[each].money for each in used):
        columns += ["min(currency) AS lowest", "max(currency) AS highest"]
    source = facts(snapshot, p, query.cohort.covering(members), keys, totals)
    # A transaction with a member's tag also brings its other tags, which are no member's.
    own = [
        f"k{index} = ANY({p([member[index] for member in members], 'text[]')})"
        for index, facet in enumerate(query.cohort.pinned)
        if READINGS[facet.dimension].many
    ]
    return (
        f"SELECT {names}, {', '.join(columns)} FROM ({source}) AS facts "
        f"WHERE {' AND '.join(own) or 'true'} GROUP BY {names}"
    )


def _tie(query: GroupsQuery, facet: Facet, key: str, p: Parameters) -> str:
    if query.tie_salt and facet.dimension in _IDENTITIES:
        return f"sha256(convert_to({p(query.tie_salt, 'text')} || {key}, 'UTF8'))"
    return key_order(facet, key)
