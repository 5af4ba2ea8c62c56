"""Fetches groups in two steps: rank them all by the ordering measure, then total only one page in full."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.dimensions import DIMENSION_SQL, key_order
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filter_batches import FilterBatch, FilterKey
from swipewatch.db.reports.metrics import GroupKey, fetch_cells, totals_columns
from swipewatch.db.reports.planner import facts, fold, key_names, key_texts
from swipewatch.db.reports.snapshots import Engine, Snapshot
from swipewatch.db.reports.top_merchants import contenders
from swipewatch.db.sql import Parameters
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, In
from swipewatch.domain.metrics import (
    DISTINCT,
    FORMULAS,
    IN_BILLING,
    Bound,
    Formula,
    Measure,
    Metrics,
    Totals,
    is_by_currency,
)
from swipewatch.domain.ordering import Direction
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rates import Billing


class GroupsQuery(NamedTuple):
    filters: FilterBatch
    by: tuple[Facet, ...]
    order: Measure
    direction: Direction
    thresholds: tuple[Bound, ...]
    offset: int
    limit: int
    wanted: frozenset[str]
    # If set, ties between cards or accounts go by a salted hash, so that order says nothing of an identity.
    tie_salt: str | None = None
    billing: Billing | None = None  # The store's. It is needed if the query compares money.
    in_billing: bool = False  # Whether money is compared by billing amounts, and not as it was sent.

    @property
    def measures(self) -> list[Measure]:
        return sorted({self.order, *(threshold.measure for threshold in self.thresholds)})

    @property
    def compares_money(self) -> bool:
        return any(FORMULAS[measure].money for measure in self.measures)


_CONVERTED = "converted_count"  # No total of its own: it is the count less the unconverted.
_BILLING_FORMULAS = FORMULAS | {
    measure: formula._replace(of=IN_BILLING[formula.of], per=(_CONVERTED,) if formula.per else ())
    for measure, formula in FORMULAS.items()
    if formula.money
}
_ENTITIES = (Dimension.CARD, Dimension.ACCOUNT, Dimension.MERCHANT)
_MERCHANT, _CURRENCY = Facet(Dimension.MERCHANT), Facet(Dimension.CURRENCY)
_MIXED = (
    "these transactions are in several currencies, whose amounts can't be "
    "ordered or compared: set `where.currency`, or save rates for them"
)


async def fetch_groups(
    db: Database, query: GroupsQuery, filter_keys: list[FilterKey]
) -> list[list[tuple[GroupKey, Metrics]] | Refusal]:
    """Money is compared as it was sent, which more rollups hold, or failing that by billing amounts."""
    if _may_bill(query) and {Dimension.CARD, Dimension.ACCOUNT} & {facet.dimension for facet in query.by}:
        query = query._replace(in_billing=True)  # No rollup holds these, so a first try would save nothing.
    pages = await run_report(db, partial(_groups, query, filter_keys), query.filters.shared)
    mixed = [key for key, page in zip(filter_keys, pages, strict=True) if isinstance(page, Refusal)]
    if mixed and _may_bill(query):
        billed = partial(_groups, query._replace(in_billing=True), mixed)
        again = iter(await run_report(db, billed, query.filters.shared))
        return [next(again) if isinstance(page, Refusal) else page for page in pages]
    return pages


def _may_bill(query: GroupsQuery) -> bool:
    """Whether billing amounts can be compared: the store converts, and the filter names no one currency."""
    shared, pinned = query.filters
    named = any(isinstance(t, In) and t.facet == _CURRENCY and len(t.keys) == 1 for t in shared.tests)
    return bool(query.billing and query.billing.converts) and not named and _CURRENCY not in pinned


async def _groups(
    query: GroupsQuery, filter_keys: list[FilterKey], engine: Engine
) -> list[list[tuple[GroupKey, Metrics]] | Refusal]:
    filters, width = query.filters, len(query.filters.pinned)
    whole = FilterBatch(filters.shared, filters.pinned + query.by)
    pages: defaultdict[GroupKey, list[GroupKey]] = defaultdict(list)
    metrics: dict[GroupKey, Metrics] = {}
    mixed: set[GroupKey] = set()
    if isinstance(engine, Snapshot):
        query = await _narrowed(engine, query, filter_keys)
    p = engine.parameters()
    for row in await engine.fetch(_page_sql(engine, p, query, filter_keys), p):
        key, (currency, count, *sums) = row[: len(whole.pinned)], row[len(whole.pinned) :]
        if count is None:
            mixed.add(key[:width])
            continue
        pages[key[:width]].append(key)
        if _carried(query) == query.wanted and (currency or not is_by_currency(query.wanted)):
            metrics[key] = Metrics.of([Totals(currency, count, *sums)])
    if unmeasured := [key for filter_key in filter_keys for key in pages[filter_key] if key not in metrics]:
        cells = await fetch_cells(engine, whole.covering(unmeasured), whole.pinned, query.wanted)
        metrics |= {key: cells[key].whole() for key in unmeasured}
    return [
        Refusal(_MIXED, code="MIXED_CURRENCIES", field="currency")
        if filter_key in mixed
        else [(key[width:], metrics[key]) for key in pages[filter_key]]
        for filter_key in filter_keys
    ]


async def _narrowed(snapshot: Snapshot, query: GroupsQuery, filter_keys: list[FilterKey]) -> GroupsQuery:
    """For a page of the busiest merchants, narrows the query to the merchants that could be on it."""
    asked = query.by, query.order, query.direction, query.thresholds, len(filter_keys)
    if asked != ((_MERCHANT,), Measure.COUNT, Direction.DESC, (), 1):
        return query
    shared, pinned = query.filters
    few = await contenders(snapshot, query.filters.covering(filter_keys), query.offset + query.limit)
    return query._replace(filters=FilterBatch(shared.narrowed(In(_MERCHANT, few)), pinned)) if few else query


def _carried(query: GroupsQuery) -> frozenset[str]:
    """The totals to compute while ranking: with few groups all of them, which saves the second step."""
    listed = {test.facet for test in query.filters.shared.tests if isinstance(test, In)}
    many = any(facet.dimension in _ENTITIES and facet not in listed for facet in query.by)
    return frozenset({"count"}) if many or DISTINCT.keys() & query.wanted else query.wanted


def _page_sql(engine: Engine, p: Parameters, query: GroupsQuery, filter_keys: list[FilterKey]) -> str:
    """Each filter's page, in order. A row has a group's key, its currency if only one, and its sums."""
    width = len(query.filters.pinned)
    names = key_names(width + len(query.by))
    pins = ", ".join(names[:width])
    ties = [
        key_order(facet, name, query.tie_salt, p) for facet, name in zip(query.by, names[width:], strict=True)
    ]
    order = ", ".join([f"by_{query.order} {query.direction} NULLS LAST", *ties])
    passes = [
        f"by_{measure} {operator} {p(Decimal(repr(value)), 'numeric')}"
        for measure, operator, value in query.thresholds
    ]
    passing = f"SELECT * FROM groups WHERE {' AND '.join(passes) or 'true'}"
    offset, limit = p(query.offset, "bigint"), p(query.limit, "bigint")
    if len(filter_keys) == 1:
        page = f"{passing} ORDER BY {order} OFFSET {offset} LIMIT {limit}"
    else:
        page = (
            f"SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY {pins} ORDER BY {order}) AS place "
            f"FROM ({passing}) AS passing) AS placed WHERE place > {offset} AND place <= {offset} + {limit}"
        )
    texts = key_texts(query.filters.pinned + query.by, p)
    columns = [
        *texts,
        "CASE WHEN lowest = highest THEN a_currency END" if is_by_currency(_carried(query)) else "NULL",
        *totals_columns(_carried(query), str),
    ]
    sql = (
        f"WITH groups AS ({_groups_sql(engine, p, query, filter_keys)}) "
        f"(SELECT {', '.join(columns)} FROM ({page}) AS page ORDER BY {order})"
    )
    if query.compares_money and not query.in_billing:
        # An extra row with a NULL count marks a filter whose amounts can't be compared as they were sent.
        blanks = ", ".join([*texts[:width], *["NULL"] * (len(columns) - width)])
        sql += f" UNION ALL SELECT {blanks} FROM groups GROUP BY {pins or '()'}"
        sql += f" HAVING {_incomparable(query, p)}"
    return sql


def _incomparable(query: GroupsQuery, p: Parameters) -> str:
    """A condition on all the groups of one filter."""
    if not (query.billing and _may_bill(query)):
        return "min(lowest) < max(highest)"
    own = p.comparable(p(query.billing.currency, "text"))
    return f"min(lowest) <> {own} OR max(highest) <> {own}"


def _groups_sql(engine: Engine, p: Parameters, query: GroupsQuery, filter_keys: list[FilterKey]) -> str:
    """SQL for every group, with its `_carried` totals and a column by_<MEASURE> for each measure used."""
    keys = [*query.filters.pinned, *query.by]
    names = ", ".join(key_names(len(keys)))
    formulas = _BILLING_FORMULAS if query.in_billing else FORMULAS
    needs = _carried(query).union(*(formulas[measure].needs for measure in query.measures)) - {_CONVERTED}
    needs |= {"unconverted_count"} if query.in_billing else set()
    aggregates = {name: fold(name, p) for name in needs - DISTINCT.keys()}
    aggregates[_CONVERTED] = f"nullif({fold('count', p)} - {fold('unconverted_count', p)}, 0)"
    for name in sorted(needs & DISTINCT.keys()):
        aggregates[name] = f"count(DISTINCT k{len(keys)})"
        keys.append(Facet(DISTINCT[name]))
    columns = [f"{aggregates[name]} AS {name}" for name in sorted(_carried(query))]
    columns += [f"{_measure_sql(formulas[each], aggregates, p)} AS by_{each}" for each in query.measures]
    if query.compares_money or is_by_currency(_carried(query)):
        code = p.comparable("currency")
        columns += [f"min({code}) AS lowest", f"max({code}) AS highest", "any_value(currency) AS a_currency"]
    source = facts(engine, p, query.filters.covering(filter_keys), keys, needs - DISTINCT.keys())
    # Unnesting an array such as tags also yields values that no filter asked for, so drop those.
    own = [
        f"k{index} = ANY({p([filter_key[index] for filter_key in filter_keys], 'text[]')})"
        for index, facet in enumerate(query.filters.pinned)
        if DIMENSION_SQL[facet.dimension].many
    ]
    return (
        f"SELECT {names}, {', '.join(columns)} FROM ({source}) AS facts "
        f"WHERE {' AND '.join(own) or 'true'} GROUP BY {names}"
    )


def _measure_sql(formula: Formula, aggregates: Mapping[str, str], p: Parameters) -> str:
    value = aggregates[formula.of]
    if not formula.per:
        return value
    count = f"nullif({' + '.join(aggregates[name] for name in formula.per)}, 0)"
    if formula.money:
        return p.mean(value, count)
    return f"{value}::float8 / {count}" if formula.is_rate else f"{value} / {count} / {formula.scale}"
