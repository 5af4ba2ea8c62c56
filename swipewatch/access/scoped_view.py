"""The scoped view: the fields that a scoped caller may select, and the arguments that it may give them.

Whatever is not listed here is refused, so a new field, column, argument, dimension or measure starts closed.
This module says nothing of rows: `resolvers.filters.resolved` narrows every filter to the scope. Open a field
only if its resolver reads all its rows that way, which `tests/access/test_scopes_property.py` then checks.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any

from pydantic.alias_generators import to_camel

from swipewatch.access.pseudonyms import Pseudonyms
from swipewatch.access.roles import coordinates
from swipewatch.access.views import Gate, View, as_given
from swipewatch.db.reports.dimensions import DIMENSION_SQL
from swipewatch.detect.language.parse import parse_filter
from swipewatch.domain import conditions
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.ordering import TransactionOrder
from swipewatch.domain.problems import Refusal
from swipewatch.domain.scope import Reveal
from swipewatch.domain.transaction import API_NAMES, FIELDS

# What must have been revealed for something to be used.
Needs = frozenset[Reveal]

OPEN: Needs = frozenset()
SCORES, LABELS, OUTCOMES = (frozenset({each}) for each in (Reveal.SCORES, Reveal.LABELS, Reveal.OUTCOMES))
HITS, NOTES, ATTRIBUTES = (frozenset({each}) for each in (Reveal.HITS, Reveal.NOTES, Reveal.ATTRIBUTES))
CASES = frozenset({Reveal.CASES})


def _needing(needs: Needs, names: Iterable[str]) -> dict[str, Needs]:
    return dict.fromkeys(names, needs)


# A column that is listed here can be selected, filtered, grouped, ordered by and exported.
_COLUMNS = {
    **_needing(OPEN, ["id", "occurred_at", "received_at", "amount", "currency", "status", "items", "type"]),
    **_needing(OPEN, ["card", "bin", "last4", "card_length", "network", "account"]),
    **_needing(OPEN, ["merchant", "category", "location", "country", "latitude", "longitude"]),
    **_needing(OPEN, ["billing_amount", "unconverted", "chargeback_total", "three_d_secure"]),
    # A blocked payment's net amount is zero, and a decline's reason may name the rule.
    **_needing(OUTCOMES, ["net_amount", "billing_net_amount", "decline_reason"]),
    **_needing(SCORES, ["risk_score", "score"]),
    **_needing(LABELS, ["label", "labelled_at"]),
    "outcome": OUTCOMES,
    "rules": HITS,
    "notes": NOTES,
    # Senders and imported files often keep their own scores and suspicions in these two.
    **_needing(ATTRIBUTES, ["attributes", "tags"]),
}

_OPEN_FIELDS = coordinates(
    Query="viewer activity transaction card account merchant bin riskTable completions categories "
    "recurringPayments keptFrom storeCurrency convertsCurrencies",
    Subscription="activity recurringPayments",
    Viewer="name role expiresAt revealed",
    Connection="nodes edges pageInfo totalCount liveCursor",
    Edge="node cursor",
    PageInfo="hasNextPage hasPreviousPage startCursor endCursor",
    Activity="metrics snapshot series groups transactions",
    Snapshot="metrics asOf to",
    Metrics="count cardCount merchantCount approvedCount declinedCount approvalRate amounts billing "
    "unconvertedCount chargebackCount",
    Amounts="currency total approvedTotal absoluteTotal min max mean chargebackTotal",
    Point="start end metrics",
    Group="key metrics activity merchant account bin category card",
    Transaction="decision adjustments",
    Adjustment="id transactionId kind occurredAt receivedAt amount decision",
    Item="name amount",
    Card="id display bin network activity",
    Account="id name activity recurringPayments",
    Merchant="name activity",
    Bin="prefix activity",
    Category="id name description codes",
    Completion="key name",
    RecurringPayments="payments totals",
    RecurringPayment="id account merchant category amount currency start end",
    RecurringTotal="account merchant category currency count total",
    RiskTable="baseRate entries scores",
    RiskEntry="key count positiveCount risk smoothedRisk card account category",
    RiskScore="key score card account",
)
_ALERTS = coordinates(
    Query="alert alerts",
    Subscription="alerts",
    Transaction="alert",
    Alert="id cursor raisedAt transaction adjustment decision",
)
_CASES = coordinates(Query="case cases", Alert="case", Case="id state account openedAt closedAt")
_VERDICTS = coordinates(Transaction="verdicts", Verdict="kind label note knownAt recordedAt")

# A label resolves an alert, so an alert's state tells of the label too.
_ALERT_STATE = OUTCOMES | LABELS

_FIELDS = {
    **{f"Transaction.{API_NAMES[column]}": needs for column, needs in _COLUMNS.items()},
    **_needing(OPEN, _OPEN_FIELDS),
    **_needing(SCORES, coordinates(Decision="score", Metrics="meanRiskScore highRiskCount")),
    **_needing(LABELS, coordinates(Metrics="fraudCount fraudRate", Amounts="fraudTotal")),
    **_needing(OUTCOMES, coordinates(Decision="outcome", Metrics="flaggedCount", Amounts="flaggedTotal")),
    **_needing(OUTCOMES, coordinates(Metrics="chargebackRatio", Amounts="netTotal")),
    **_needing(OUTCOMES, _ALERTS),
    "Decision.responseCode": OUTCOMES,
    **_needing(HITS, coordinates(Decision="hits", RuleHit="rule", Rule="name version action mode")),
    **_needing(_ALERT_STATE, coordinates(Alert="state resolvedAt")),
    **_needing(LABELS | NOTES, _VERDICTS),
    "Adjustment.reason": LABELS,  # A chargeback's reason may label its transaction.
    **_needing(CASES, _CASES),
    "Case.alerts": CASES | OUTCOMES,
    "Case.label": CASES | LABELS,
    "Alert.note": _ALERT_STATE | NOTES,
    "Amounts.fraudLoss": LABELS | OUTCOMES,
    "Account.attributes": ATTRIBUTES,
}

_MEASURES = {
    **_needing(OPEN, [Measure.COUNT, Measure.CARD_COUNT, Measure.MERCHANT_COUNT, Measure.APPROVAL_RATE]),
    **_needing(OPEN, [Measure.TOTAL_AMOUNT, Measure.MEAN_AMOUNT]),
    **_needing(LABELS, [Measure.FRAUD_COUNT, Measure.FRAUD_RATE, Measure.FRAUD_AMOUNT]),
    **_needing(OPEN, [Measure.CHARGEBACK_COUNT, Measure.CHARGEBACK_AMOUNT]),
    **_needing(OUTCOMES, [Measure.FLAGGED_COUNT, Measure.NET_AMOUNT, Measure.CHARGEBACK_RATIO]),
    Measure.MEAN_RISK_SCORE: SCORES,
}

# Arguments and input fields that take any value. They are listed by coordinate, or else by name alone.
_INPUTS = {
    **{
        f"TransactionFilter.{to_camel(field.dimension.lower() if field.dimension else column)}": needs
        for column, needs in _COLUMNS.items()
        if (field := FIELDS[column]).dimension or field.ranged
    },
    "TransactionFilter.labelled": LABELS,
    "TransactionFilter.text": NOTES,  # The words of the notes are among those that it searches.
    "Query.cases.state": CASES,
    "Query.alerts.state": _ALERT_STATE,
    **_needing(OPEN, ["where", "timeZone", "first", "direction", "from", "to", "last"]),
    **_needing(OPEN, ["gt", "gte", "lt", "lte", "Activity.series.every", "Activity.series.rolling"]),
    **_needing(OPEN, ["Activity.groups.attribute", "Activity.groups.having", "Threshold.range"]),
    **_needing(OPEN, [f"Query.riskTable.{name}" for name in ("target", "unit", "smoothing", "attribute")]),
    **_needing(OPEN, ["Query.transaction.id", "Query.card.id", "Query.account.id", "Query.merchant.name"]),
    **_needing(OPEN, ["Query.bin.prefix", "Query.completions.text", "RecurringPayments.totals.by"]),
    **_needing(OPEN, coordinates(TransactionFilter="cardHas or not")),
    **_needing(OPEN, coordinates(RecurringFilter="account merchant category currency active at")),
}

# The parts of a condition that read nothing but their own operands, or the transaction's time.
_PLAIN_NODES = (
    *(conditions.Number, conditions.Text, conditions.Truth, conditions.LocalTime),
    *(conditions.Arithmetic, conditions.Absolute, conditions.Length, conditions.Comparison),
    *(conditions.Among, conditions.InRanges, conditions.Contains, conditions.Present),
    *(conditions.Not, conditions.And, conditions.Or),
)

# These hold a place in the order of all arrivals, from which the size of the whole store could be read.
_POSITIONS = coordinates(
    PageInfo="startCursor endCursor",
    Edge="cursor",
    Connection="liveCursor",
    Alert="id cursor",
    Case="id",
    Snapshot="asOf",
)


def require_field(revealed: Needs, coordinate: str) -> None:
    _require(revealed, _FIELDS.get(coordinate), coordinate)


def open_columns(revealed: Needs) -> frozenset[str]:
    return frozenset(column for column, needs in _COLUMNS.items() if needs <= revealed)


@cache
def scoped_view(revealed: Needs) -> View:
    def gate_of(owner: str, name: str) -> Gate:
        coordinate = f"{owner}.{name}"
        if gate := _GATES.get(coordinate) or _GATES.get(name):
            return partial(gate, revealed)
        _require(revealed, _INPUTS.get(coordinate, _INPUTS.get(name)), f"`{name}` of {owner}")
        return as_given

    def check_target(arguments: Mapping[str, Any]) -> None:
        if arguments.get("target") is None:
            _require(revealed, LABELS, "a risk table with no `target`")

    veils = dict.fromkeys(_POSITIONS, lambda pseudonyms, _, value: pseudonyms.of("position", str(value)))
    return View(gate_of, veils, checks={"Query.riskTable": check_target})


def _require(revealed: Needs, needs: Needs | None, what: str) -> None:
    """`needs` is None for something that is not listed."""
    if needs is None:
        raise Refusal(f"A scoped token can't use {what}.", code="FORBIDDEN")
    if not needs <= revealed:
        grant = ", ".join(sorted(needs))
        raise Refusal(f"A scoped token can use {what} only with `reveal: [{grant}]`.", code="FORBIDDEN")


def _position(_: Needs, pseudonyms: Pseudonyms, given: str) -> str:
    if (position := pseudonyms.identity("position", given)) is None:
        raise Refusal("a scoped token can use only a cursor or an `asOf` that a scoped token was given")
    return position


def _serial_id(_: Needs, pseudonyms: Pseudonyms, given: str) -> str:
    """Any other id becomes the empty one, which no alert or case has."""
    return pseudonyms.identity("position", given) or ""


def _dimensions(revealed: Needs, _: Pseudonyms, given: Dimension | list[Dimension]) -> object:
    for dimension in given if isinstance(given, list) else [given]:
        _require(revealed, _COLUMNS.get(DIMENSION_SQL[dimension].column), f"the dimension {dimension}")
    return given


def _completed(revealed: Needs, pseudonyms: Pseudonyms, given: Dimension) -> object:
    if given is Dimension.ACCOUNT:  # Accounts are searched by name, whatever transactions they have.
        _require(revealed, None, "completions of ACCOUNT")
    return _dimensions(revealed, pseudonyms, given)


def _measure(revealed: Needs, _: Pseudonyms, given: Measure) -> Measure:
    _require(revealed, _MEASURES.get(given), f"the measure {given}")
    return given


def _order(revealed: Needs, _: Pseudonyms, given: TransactionOrder) -> TransactionOrder:
    _require(revealed, _COLUMNS.get(given.column), f"the order {given}")
    return given


def _condition(revealed: Needs, pseudonyms: Pseudonyms, text: str) -> str:
    for node in conditions.walk(parse_filter(text, pseudonyms.secret)):
        match node:
            case conditions.Field(name):
                _require(revealed, _COLUMNS.get(conditions.FIELDS[name].column), f"{name} in a condition")
            case conditions.Attribute() | conditions.Sent():
                _require(revealed, _COLUMNS["attributes"], "attributes in a condition")
            case conditions.InList():
                _require(revealed, None, "a saved list")
            case conditions.SavedRisk():
                _require(revealed, None, "a saved risk table")
            case _ if not isinstance(node, _PLAIN_NODES):
                _require(revealed, None, "this kind of condition")
    return text


# Inputs whose value decides what they need. They are listed as `_INPUTS` are.
_GATES: dict[str, Callable[[Needs, Pseudonyms, Any], Any]] = {
    "after": _position,
    "TransactionFilter.asOf": _position,
    "TransactionFilter.condition": _condition,
    "Query.alert.id": _serial_id,
    "Query.case.id": _serial_id,
    "Query.alerts.orderBy": _order,
    "Query.completions.of": _completed,
    "Query.riskTable.by": _dimensions,
    "Activity.groups.by": _dimensions,
    "Activity.groups.orderBy": _measure,
    "Activity.transactions.orderBy": _order,
    "Threshold.measure": _measure,
}
