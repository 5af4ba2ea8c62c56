"""One GraphQL request for each filter, dimension, grain, order and report that the API offers."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from loadtest.samples import Json, search_terms
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.domain.time import Span
from swipewatch.schema.activity import Grain

ROW = "id occurredAt amount currency status type location category { id }"
METRICS = "metrics { count approvalRate fraudCount flaggedCount amounts { currency total } }"
_GROUPS = f"nodes {{ key {METRICS} }}"
_SERIES_DAYS = {Grain.MINUTE: 1, Grain.HOUR: 30}


class Question(NamedTuple):
    name: str
    document: str
    variables: Json


def on_activity(selection: str, zone: str = "UTC") -> str:
    activity = f'activity(where: $where, timeZone: "{zone}")'
    return f"query ($where: TransactionFilter) {{ {activity} {{ {selection} }} }}"


FIRST_PAGE = on_activity(f"transactions {{ nodes {{ {ROW} }} }}")
BY_ID = f"query ($id: ID!) {{ transaction(id: $id) {{ {ROW} }} }}"
BACKTEST = """query ($condition: String!, $where: TransactionFilter) {
    backtest(condition: $condition, where: $where) { hitCount precision recall hits { id } } }"""


def last(days: int, year: Span) -> Json:
    """Like `last`, it begins in the middle of a bucket. But it counts back from where the history ends."""
    start = year.end - timedelta(days) + timedelta(hours=9, minutes=41, seconds=7)
    return {"from": start.isoformat(), "to": datetime.now(UTC).isoformat()}


def questions(year: Span, rows: list[Json], conditions: list[str]) -> Iterator[Question]:
    spans = {"30d": last(30, year), "365d": last(365, year)}
    yield from _filters(spans, rows)
    yield from _series(year, search_terms(rows))
    for span, where in spans.items():
        for name, selection in _analyses():
            yield Question(f"{name}, {span}", on_activity(selection), {"where": where})
        for dimension, unit in ("CATEGORY", "TRANSACTION"), ("MERCHANT", "TRANSACTION"), ("TYPE", "CARD"):
            for field in "entries { key smoothedRisk }", "scores { key score }":
                table = f"riskTable(by: {dimension}, unit: {unit}, where: $where) {{ baseRate {field} }}"
                name = f"risk table: {dimension} by {unit}, {field.split()[0]}, {span}"
                yield Question(name, f"query ($where: TransactionFilter) {{ {table} }}", {"where": where})
    yield from _entities(rows[0])
    for condition in conditions:
        yield Question(
            f"backtest: {condition[:50]}, 30d", BACKTEST, {"condition": condition, "where": spans["30d"]}
        )


def _filters(spans: dict[str, Json], rows: list[Json]) -> Iterator[Question]:
    terms = {name: options[0] for name, options in search_terms(rows).items()}
    terms |= {f"{field}, absent": {field: ["absent"]} for field in ("category", "type", "location", "rule")}
    terms |= {
        "bin, one digit": {"bin": ["4"]},
        "text, one letter": {"text": "s"},
        "text, two words": {"text": " ".join(rows[0]["words"].split()[:2])},
        "outcome": {"outcome": ["BLOCK"]},
        "risk score": {"riskScore": {"gt": 90}},
        "labelled": {"labelled": spans["30d"]},
        "condition": {"condition": "attributes.channel == 'atm' and amount > 400"},
        "cardHas": {"cardHas": terms["merchant, rare"]},
        "cardHas fraud": {"cardHas": {"label": ["FRAUD"]}},
        "or": {"or": [terms["merchant, rare"], terms["card, rare"]]},
        "not": {"not": terms["status, common"]},
        "three terms": terms["location, rare"] | terms["category, rare"] | terms["status, rare"],
    }
    for name, term in terms.items():
        yield Question(f"page: {name}", FIRST_PAGE, {"where": term})
        for span, where in spans.items():
            yield Question(f"metrics: {name}, {span}", on_activity(METRICS), {"where": term | where})


def _series(year: Span, terms: dict[str, list[Json]]) -> Iterator[Question]:
    for grain in Grain:
        where = {"where": last(_SERIES_DAYS.get(grain, 365), year)}
        for zone in "UTC", "Europe/Paris", "Asia/Kathmandu":
            document = on_activity(f"series(every: {grain.name}) {{ start {METRICS} }}", zone)
            yield Question(f"series: {grain.name} in {zone}", document, where)
            for name in "status, rare", "network, rare", "merchant, common", "location, rare", "bin, common":
                narrowed = {"where": where["where"] | terms[name][0]}
                yield Question(f"series: {grain.name} in {zone}, {name}", document, narrowed)


def _analyses() -> Iterator[tuple[str, str]]:
    yield "metrics: all", METRICS
    yield "metrics: cardCount", "metrics { cardCount }"
    yield "metrics: merchantCount", "metrics { merchantCount }"
    yield "series: DAY, rolling 7d", f'series(every: DAY, rolling: "7d") {{ start {METRICS} }}'
    yield "series: DAY, cardCount", "series(every: DAY) { metrics { cardCount } }"
    for dimension in Dimension:
        attribute = ', attribute: "channel"' * (dimension is Dimension.ATTRIBUTE)
        yield f"groups: {dimension.name}", f"groups(by: [{dimension.name}]{attribute}) {{ {_GROUPS} }}"
    for pair in "MERCHANT, DAY", "BIN, STATUS", "CATEGORY, MONTH", "DAY_OF_WEEK, HOUR_OF_DAY":
        yield f"groups: {pair}", f"groups(by: [{pair}]) {{ {_GROUPS} }}"
    for measure in Measure:
        yield (
            f"groups: MERCHANT by {measure.name}",
            f"groups(by: [MERCHANT], orderBy: {measure.name}) {{ {_GROUPS} }}",
        )
    for outer in "MERCHANT", "BIN", "CATEGORY":
        for name, inner in (
            ("series", f"series(every: WEEK) {{ {METRICS} }}"),
            ("groups", f"groups(by: [TYPE]) {{ {_GROUPS} }}"),
            ("page", f"transactions(first: 5) {{ nodes {{ {ROW} }} }}"),
        ):
            nested = f"groups(by: [{outer}], first: 10) {{ nodes {{ key activity {{ {inner} }} }} }}"
            yield f"nested: {name} of each {outer}", nested
    for order in TransactionOrder:
        for direction in Direction:
            page = f"transactions(orderBy: {order.name}, direction: {direction.name}) {{ nodes {{ {ROW} }} }}"
            yield f"page: by {order.name} {direction.name}", page


def _entities(row: Json) -> Iterator[Question]:
    yield Question("transaction by id", BY_ID, {"id": row["id"]})
    yield Question("accounts", "{ accounts { nodes { id name } } }", {})
    yield Question("alerts", f"{{ alerts {{ totalCount nodes {{ transaction {{ {ROW} }} }} }} }}", {})
    profile = f"""activity {{ {METRICS} series(every: MONTH) {{ {METRICS} }}
        groups(by: [CATEGORY]) {{ {_GROUPS} }} transactions {{ nodes {{ {ROW} }} }} }}"""
    for root, argument in ("card", "id"), ("account", "id"), ("merchant", "name"), ("bin", "prefix"):
        yield Question(f"profile: {root}", f'{{ {root}({argument}: "{row[root]}") {{ {profile} }} }}', {})
