"""The anonymised view, whole: what the ANONYMOUS role sees in place of identities, and what it may ask.

A field that `roles` doesn't open to this role and that has no veil here is refused. So is any argument,
input field, dimension or name in a condition that is not listed here or made from `CLEAR_COLUMNS`.
"""

from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_camel

from swipewatch.access.pseudonyms import CLEAR_COLUMNS, Kind, Pseudonyms
from swipewatch.access.roles import transaction_fields
from swipewatch.access.views import Gate, StandIn, Veil, View, as_given
from swipewatch.db.reports.dimensions import DIMENSION_SQL
from swipewatch.detect.language.parse import parse_condition, saved_condition
from swipewatch.domain import conditions
from swipewatch.domain.adjustment_reasons import anonymised_reason
from swipewatch.domain.cases import CaseDimension
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.fields import Privacy
from swipewatch.domain.problems import Refusal
from swipewatch.domain.saved_filters import parts_of
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import API_NAMES, FIELDS

HIDDEN = "(hidden)"

_IDENTITIES: dict[Dimension, Kind] = {Dimension.CARD: "card", Dimension.ACCOUNT: "account"}
_CLEAR_DIMENSIONS = {
    dimension for dimension, reading in DIMENSION_SQL.items() if reading.column in CLEAR_COLUMNS
}
_CLEAR_IN_CONDITIONS = {name for name, field in conditions.FIELDS.items() if field.column in CLEAR_COLUMNS}
_NAMES = conditions.Field, conditions.Attribute


def _pseudonym(kind: Kind) -> Veil:
    return lambda pseudonyms, _, identity: pseudonyms.of(kind, identity)


def _key(pseudonyms: Pseudonyms, dimension: Dimension, key: str | None) -> str | None:
    if key is None or dimension in _CLEAR_DIMENSIONS:
        return key
    return pseudonyms.of(_IDENTITIES[dimension], key) if dimension in _IDENTITIES else HIDDEN


def _group_key(pseudonyms: Pseudonyms, group: Any, key: tuple[str | None, ...]) -> list[str | None]:
    return [_key(pseudonyms, facet.dimension, part) for facet, part in zip(group.by, key, strict=True)]


def _incident_key(pseudonyms: Pseudonyms, incident: Any, key: tuple[str | None, ...]) -> list[str | None]:
    return [_key(pseudonyms, by, part) for by, part in zip(incident.definition.by, key, strict=True)]


def _shown_filter(pseudonyms: Pseudonyms, _: object, where: dict[str, Any]) -> dict[str, Any] | None:
    """A monitor's filter is shown if this role could have written it without a pseudonym."""

    def is_clear(name: str, value: Any) -> bool:
        if name == "condition":
            return _may_show(value, pseudonyms.secret)
        return GATES.get(f"TransactionFilter.{name}", GATES.get(name)) is as_given

    return where if all(is_clear(*field) for part in parts_of(where) for field in part.items()) else None


def _shown_condition(pseudonyms: Pseudonyms, _: object, text: str) -> str:
    return text if _may_show(text, pseudonyms.secret) else HIDDEN


def _window_values(pseudonyms: Pseudonyms, _: object, values: dict[str, Any]) -> dict[str, Any]:
    return {text: value for text, value in values.items() if _may_show(f"{text} > 0", pseudonyms.secret)}


@lru_cache(maxsize=1024)
def _may_show(condition: str, secret: Secret) -> bool:
    # The tree leaves out a comment, and whatever stands beside `or True`: either may name anyone.
    if "#" in condition or "True" in condition.replace("prior=True", ""):
        return False
    return _is_clear(saved_condition(condition, secret).expression)


def _always(value: object, *coordinates: str) -> dict[str, StandIn]:
    return dict.fromkeys(coordinates, lambda _, __: value)


VEILS: dict[str, Veil] = {
    "Transaction.id": _pseudonym("transaction"),
    "Adjustment.id": _pseudonym("adjustment"),
    "Adjustment.transactionId": _pseudonym("transaction"),
    "Adjustment.reason": lambda _, __, reason: anonymised_reason(reason),
    "Account.id": _pseudonym("account"),
    "RecurringPayment.id": _pseudonym("payment"),
    "Card.id": _pseudonym("card"),
    "Card.display": lambda pseudonyms, card, _: pseudonyms.card_display(card.id, card.bin),
    "SharedValue.value": lambda pseudonyms, shared, value: pseudonyms.of(shared.via.lower(), value),
    "Group.key": _group_key,
    "Incident.key": _incident_key,
    "IncidentCause.key": lambda pseudonyms, cause, key: _key(pseudonyms, cause.dimension, key),
    "MonitorDefinition.where": _shown_filter,
    "RiskEntry.key": lambda pseudonyms, entry, key: _key(pseudonyms, entry.dimension, key),
    "RiskScore.key": lambda pseudonyms, score, key: pseudonyms.of(score.unit.lower(), key),
    "Rule.condition": _shown_condition,
    "Suggestion.condition": _shown_condition,
    "RuleHit.values": _window_values,
    **dict.fromkeys(["PageInfo.startCursor", "PageInfo.endCursor", "Edge.cursor"], _pseudonym("cursor")),
    **dict.fromkeys(
        ["Alert.cursor", "CaseEvent.cursor", "Incident.cursor", "Connection.liveCursor"], _pseudonym("cursor")
    ),
    **dict.fromkeys(["Alert.resolvedBy", "Verdict.author"], lambda *_: HIDDEN),
    **dict.fromkeys(
        ["Case.assignee", "Case.closedBy", "CaseEvent.author", "CaseEvent.assignee"], lambda *_: HIDDEN
    ),
}
STAND_INS: dict[str, StandIn] = {
    "Account.name": lambda pseudonyms, account: pseudonyms.account_name(account),
    **_always(None, "Account.attributes", "Alert.note", "Verdict.note", "CaseEvent.note", "Rule.description"),
    **_always(None, *transaction_fields(Privacy.PERSONAL)),
    **_always((), "Decision.reasons", "ModelReport.importance", "ModelDrift.features"),
    **_always(
        HIDDEN, "Rule.savedBy", "List.savedBy", "Model.author", "Exemption.grantedBy", "Monitor.savedBy"
    ),
    "Monitor.problem": lambda _, monitor: monitor.problem and HIDDEN,  # It may quote the filter.
}


def _identity(kind: Kind) -> Gate:
    """Anything but a pseudonym, a true id included, becomes the empty id, which nothing has."""

    def reveal(pseudonyms: Pseudonyms, given: str | list[str]) -> str | list[str]:
        if isinstance(given, list):
            return [pseudonyms.identity(kind, each) or "" for each in given]
        return pseudonyms.identity(kind, given) or ""

    return reveal


def _cursor(pseudonyms: Pseudonyms, given: str) -> str:
    if (cursor := pseudonyms.identity("cursor", given)) is None:
        raise Refusal("`after` is not a cursor that this role was given", field="after")
    return cursor


def _dimensions(_: Pseudonyms, given: Dimension | list[Dimension]) -> Dimension | list[Dimension]:
    for dimension in given if isinstance(given, list) else [given]:
        if dimension not in _CLEAR_DIMENSIONS and dimension not in _IDENTITIES:
            raise _refusal(f"the dimension {dimension}")
    return given


def _clear_dimension(_: Pseudonyms, given: Dimension) -> Dimension:
    if given not in _CLEAR_DIMENSIONS:
        raise _refusal(f"the dimension {given} here")
    return given


def _case_dimension(_: Pseudonyms, given: CaseDimension) -> CaseDimension:
    if given not in (CaseDimension.RULE, CaseDimension.PRIORITY):
        raise _refusal(f"cases by {given}")
    return given


def _condition(pseudonyms: Pseudonyms, text: str) -> str:
    if not _is_clear(parse_condition(text, pseudonyms.secret).expression):
        raise _refusal(
            "a condition that tests an id, card, account, device, address, note, attribute or coordinate, "
            "or that reads a saved risk table"
        )
    return text


def _is_clear(node: conditions.Expression) -> bool:
    """Whether the node's value is the same whatever the identities are, as it is if it groups by one."""
    match node:
        case conditions.Field(name):
            return name in _CLEAR_IN_CONDITIONS
        case conditions.Attribute() | conditions.Sent():
            return False
        case conditions.SavedRisk():  # It may be by an attribute.
            return False
        case conditions.InList(value):
            return isinstance(value, conditions.Field) and _is_clear(value)
        case conditions.Window():
            parts = [node.where, *(key for key in node.by if not isinstance(key, _NAMES))]
            if node.of and not (node.function == "distinct" and isinstance(node.of, _NAMES)):
                parts.append(node.of)
            return all(map(_is_clear, parts))
    return all(map(_is_clear, conditions.children(node)))


# By coordinate, or else by name alone.
GATES: dict[str, Gate] = {
    "Query.transaction.id": _identity("transaction"),
    "Query.account.id": _identity("account"),
    "Query.card.id": _identity("card"),
    "TransactionFilter.account": _identity("account"),
    "RecurringFilter.account": _identity("account"),
    "TransactionFilter.card": _identity("card"),
    "CaseFilter.account": _identity("account"),
    "CaseFilter.card": _identity("card"),
    "Query.caseGroups.by": _case_dimension,
    "Incident.causes.by": _clear_dimension,  # Keys that tie would come in an order that tells of their ids.
    "after": _cursor,
    "by": _dimensions,
    "Query.completions.of": _clear_dimension,
    "condition": _condition,
    **dict.fromkeys(
        [
            *("Query.merchant.name", "Query.bin.prefix", "Query.model.id", "Query.alert.id"),
            *("Query.rule.name", "Rule.versions.through", "Query.checkCondition.condition"),
            *(
                "Query.list.name",
                "Query.rates.at",
                "Query.conditionWarnings.condition",
                "Query.completions.text",
            ),
            *("Query.backtest.model", "Query.modelDrift.id", "Query.suggestRules.case"),
            *("Query.compareModels.champion", "Query.compareModels.challenger"),
            *("where", "timeZone", "first", "orderBy", "direction", "every", "rolling", "having", "state"),
            *("target", "unit", "smoothing", "k", "threshold", "measure", "range", "gt", "gte", "lt", "lte"),
            *("from", "to", "last", "labelled", "cardHas", "asOf", "or", "not"),
            *("Query.case.id", "Subscription.caseEvents.case", "types", "closed"),
            *("via", "hops", "maxHolders"),
            *("CaseFilter.assigned", "CaseFilter.overdue", "CaseFilter.priority"),
            *("monitor", "open", "Query.incident.id", "over", "unusual", "minCount", "paused", "skip"),
            *("RecurringFilter.active", "RecurringFilter.at"),
            *(API_NAMES[name] for name in CLEAR_COLUMNS if FIELDS[name].ranged),
            *(to_camel(dimension.lower()) for dimension in _CLEAR_DIMENSIONS),
            *("Mutation.createToken.role", "Mutation.createToken.lifetime", "Mutation.createToken.name"),
            "Mutation.createToken.reveal",
        ],
        as_given,
    ),
}


def is_veiled(coordinate: str) -> bool:
    return coordinate in VEILS or coordinate in STAND_INS


def gate_of(owner: str, name: str) -> Gate:
    """For an argument of a field, or a field of an input type."""
    if (gate := GATES.get(f"{owner}.{name}") or GATES.get(name)) is None:
        raise _refusal(f"`{name}` of {owner}")
    return gate


def _refusal(what: str) -> Refusal:
    return Refusal(f"A key with the role ANONYMOUS can't use {what}.", code="FORBIDDEN")


ANONYMISED_VIEW = View(gate_of, VEILS, STAND_INS)
