"""What a model may learn from. A feature is written in the rule language, so a rule can use it too."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.language.parse import parse_condition, parse_text, parse_value
from swipewatch.detect.language.source import Fault
from swipewatch.domain import conditions as c
from swipewatch.domain.addresses import as_range
from swipewatch.domain.fields import Privacy
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.models import Feature
from swipewatch.domain.problems import Refusal
from swipewatch.domain.risk import SMOOTHING
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import FIELDS, TRACES

MAX_EXTRA_FEATURES = 20

_USUAL_PERCENT = 0.5
_SIZE = "abs(amount)"
# A thief's spending soon drags a card's average up, so its usual amount leaves out the last two weeks.
_USUAL = f'mean({_SIZE}, by=card, over="46d", offset="14d")'
_LAST_FRAUD = 'seconds_since_fraud(by=merchant, over="45d")'
# Labels come late, so only a week without one says that a transaction was good.
_LAST_GOOD = 'seconds_since_clean(by=merchant, over="38d", offset="7d")'
_IDENTITIES = {c.Field(name) for name in ("id", "card", "account", *TRACES)}
# An attribute's last name, without case or punctuation, that says that it identifies someone.
_IDENTIFYING = re.compile(
    "id|(?:transaction|card|account|customer|user|device|ip|email|phone)(?:id|number|name|address|email)?"
)
_EMAIL = re.compile(r"[^@\s]@")


def _earlier(function: str, over: str) -> str:
    return f'{function}({_SIZE}, by=card, over="{over}", prior=True)'


def _risk(text: str, called: str) -> Feature:
    """A text, whose risk table training fills in."""
    reason = f"fraud is {{}} times as likely as usual for this {called}"
    return Feature(f"{text}_risk", text, f"The smoothed risk of the {called}", reason, trend=1, risks=())


def _traces(key: str, called: str) -> list[Feature]:
    return [
        Feature(
            f"card_with_{key}",
            f'count(by=[card, {key}], over="30d", prior=True)',
            f"The card's earlier transactions from this {called} in 30 days",
            f"this card's earlier transactions from this {called} in 30 days: {{}}",
            trend=-1,
        ),
        Feature(
            f"{key}_cards",
            f'distinct(card, by={key}, over="7d")',
            f"The different cards from the {called} in 7 days",
            f"different cards from this {called} in the last 7 days: {{}}",
            trend=1,
        ),
        Feature(
            f"{key}_frauds",
            f'fraud_count(by={key}, over="30d")',
            f"The {called}'s known frauds in 30 days",
            f"known frauds from this {called} in the last 30 days: {{}}",
            trend=1,
        ),
    ]


FEATURES = (
    Feature("amount", "amount", "The amount", "amount is {}", shown_as="amount"),
    Feature("hour", "hour", "The hour of the day in UTC", "made in hour {} of the day (UTC)"),
    Feature(
        "card_usual",
        _USUAL,
        "The card's usual amount: its mean from 60 to 14 days ago",
        "this card usually spends {}",
        shown_as="amount",
    ),
    Feature(
        "amount_to_usual",
        f"{_SIZE} / {_USUAL}",
        "The amount against the card's usual",
        "amount is {} times this card's usual",
        trend=1,
    ),
    Feature(
        "amount_to_largest",
        f"{_SIZE} / {_earlier('max', '60d')}",
        "The amount against the card's largest in 60 days",
        "amount is {} times this card's largest in 60 days",
        trend=1,
    ),
    Feature(
        "recent_peak",
        f"{_earlier('max', '14d')} / {_USUAL}",
        "The card's largest amount in 14 days, against its usual",
        "this card paid {} times its usual amount in the last 14 days",
        trend=1,
    ),
    Feature(
        "recent_mean",
        f"{_earlier('mean', '7d')} / {_USUAL}",
        "The card's mean amount in 7 days, against its usual",
        "this card's amounts in the last 7 days average {} times its usual",
        trend=1,
    ),
    Feature(
        "card_count_1h",
        'count(by=card, over="1h")',
        "The card's transactions in an hour",
        "this card's transactions in the last hour: {}",
        trend=1,
    ),
    Feature(
        "card_declines_1h",
        'count(by=card, over="1h", where=status == "DECLINED", prior=True)',
        "The card's earlier declines in an hour",
        "this card's declines in the last hour: {}",
        trend=1,
    ),
    Feature(
        "card_pause",
        'seconds_since(by=card, over="24h")',
        "The time since the card's previous transaction, within a day",
        "this card was last used {} earlier",
        shown_as="duration",
    ),
    Feature(
        "card_speed",
        "travel_kmh(by=card)",
        "The speed from the card's previous place",
        "this card travelled at {} km/h from its previous place",
        trend=1,
    ),
    Feature(
        "card_at_merchant",
        'count(by=[card, merchant], over="60d", prior=True)',
        "The card's earlier transactions with this merchant in 60 days",
        "this card's earlier transactions with this merchant in 60 days: {}",
        trend=-1,
    ),
    Feature(
        "account_count_1h",
        'count(by=account, over="1h")',
        "The account's transactions in an hour",
        "this account's transactions in the last hour: {}",
        trend=1,
    ),
    Feature(
        "amount_to_account_mean",
        # Beside the card's own history this would add little, and double what a decision has to read.
        f'{_SIZE} / mean({_SIZE}, by=account, over="30d", where=card is None, prior=True)',
        "The amount against the account's mean in 30 days, of its transactions with no card",
        "amount is {} times this account's average",
        trend=1,
    ),
    Feature(
        "merchant_frauds",
        'fraud_count(by=merchant, over="14d")',
        "The merchant's known frauds in 14 days",
        "known frauds at this merchant in the last 14 days: {}",
        trend=1,
    ),
    Feature(
        "merchant_fraud_amount",
        f'fraud_sum({_SIZE}, by=merchant, over="14d") / fraud_count(by=merchant, over="14d")',
        "The mean amount of the merchant's known frauds in 14 days",
        "this merchant's recent known frauds average {}",
        shown_as="amount",
    ),
    Feature(
        "merchant_last_fraud",
        _LAST_FRAUD,
        "The time since the merchant's latest known fraud",
        "this merchant's latest known fraud was {} earlier",
        shown_as="duration",
    ),
    Feature(
        "merchant_last_good",
        _LAST_GOOD,
        "The time since the merchant's latest transaction that has gone a week with no report of fraud",
        "this merchant's latest settled good transaction was {} earlier",
        shown_as="duration",
    ),
    Feature(
        "merchant_fraud_streak",
        f"{_LAST_GOOD} - {_LAST_FRAUD}",
        "The time from that transaction to the merchant's latest known fraud",
        "known fraud at this merchant went on for {} after its last settled good transaction",
        shown_as="duration",
    ),
    # A merchant is risky for some weeks, so its rate is a window and not a table. The prior is fixed, since
    # the true rate would need every row in memory.
    Feature(
        "merchant_risk",
        f'(100 * fraud_count(by=merchant, over="30d") + {SMOOTHING * _USUAL_PERCENT:g}) '
        f'/ (count(by=merchant, over="30d") + {SMOOTHING})',
        "The merchant's rate of known fraud over 30d, smoothed, in percent",
        "this merchant's smoothed rate of known fraud is {}%",
        trend=1,
    ),
    *_traces("device", "device"),
    *_traces("ip", "IP address"),
    _risk("category", "category"),
    _risk("type", "type of transaction"),
    _risk("country", "country"),
    _risk("bin", "BIN"),
)


# Where currencies are mixed and not converted, the bare amount means little: 10,000 is a lunch in one and a
# car in another.
AMOUNT_IN_ITS_CURRENCY = Feature(
    "amount_to_currency_mean",
    f'amount / mean({_SIZE}, by=[], over="7d")',
    "The amount against the week's mean in its currency",
    "amount is {} times the week's average in this currency",
)


def in_billing(feature: Feature) -> Feature:
    """A built-in feature, with its amounts in the store's currency. A user's own stays as it was written."""
    if feature not in FEATURES:
        return feature
    return replace(feature, expression=re.sub(r"\bamount\b", "billing_amount", feature.expression))


BUILT_IN = (*FEATURES, *map(in_billing, FEATURES), AMOUNT_IN_ITS_CURRENCY)


def with_extras(expressions: Sequence[str], texts: Sequence[str] = ()) -> list[Feature]:
    """The built-in features, and those that a user names."""
    check_extras(expressions, texts)
    features = {feature.name: feature for feature in FEATURES}
    for text in expressions:
        features.setdefault(text, Feature(text, text, "Named when the model was trained", f"{text} is {{}}"))
    for text in map(str.strip, texts):
        features.setdefault(f"{text}_risk", _risk(text, text))
    return list(features.values())


def check_extras(expressions: Sequence[str], texts: Sequence[str] = ()) -> None:
    if len(expressions) + len(texts) > MAX_EXTRA_FEATURES:
        raise Refusal(
            f"there can be at most {MAX_EXTRA_FEATURES} extra features", code="LIMIT", field="features"
        )
    for field, check, given in (("features", _check, expressions), ("texts", _check_text, texts)):
        for text in given:
            try:
                check(text)
            except Refusal as refusal:
                raise Refusal(f"a feature can't be used: {refusal}", field=field) from refusal


def input_of(feature: Feature) -> c.Expression:
    return read(feature.expression) if feature.risks is None else parse_text(feature.expression)


def windows_of(feature: Feature) -> list[c.Window]:
    return c.windows_in(input_of(feature))


def keys_of(feature: Feature) -> set[c.Expression]:
    """What its windows go by."""
    return {key for window in windows_of(feature) for key in window.by}


def read(expression: str) -> c.Expression:
    """A number, or a condition, which counts as 1 where it holds."""
    try:
        return parse_value(expression)
    except Fault:
        return parse_condition(expression, Secret(""), ()).expression


def _check(expression: str) -> None:
    nodes = set(c.walk(read(expression)))
    if nodes & {c.SCORE, c.RISK_SCORE}:
        raise Refusal("score and risk_score are a model's own output")
    if any(isinstance(node, c.SavedRisk) for node in nodes):
        raise Refusal("a saved risk table has seen the labels that are to be learned, and may change")
    # A model is kept for ever, so it must hold nothing that erasing an account would have to remove.
    tests = (node for node in nodes if isinstance(node, c.Comparison | c.Among | c.InRanges | c.Contains))
    if mask_numbers(expression) != expression or any(map(_names_someone, tests)):
        raise Refusal("it names one card, account, transaction, device, IP address or email")


def _names_someone(test: c.Expression) -> bool:
    sides = set(c.children(test))
    if _IDENTITIES & sides:
        return True
    match test:
        case c.Among(options=texts) | c.InRanges(ranges=texts):
            values = list(texts)
        case c.Contains(part=part):
            values = [part]
        case _:
            values = [str(side.value) for side in sides if isinstance(side, c.Text | c.Number)]
    names = [re.sub("[^a-z]", "", side.path[-1].lower()) for side in sides if isinstance(side, c.Attribute)]
    return any(
        _IDENTIFYING.fullmatch(name) or _EMAIL.search(value) or as_range(value)
        for name in names
        for value in values
    )


def _check_text(text: str) -> None:
    name = parse_text(text)
    is_clear = isinstance(name, c.Field) and FIELDS[c.FIELDS[name.name].column].privacy is Privacy.CLEAR
    if mask_numbers(text) != text or not (is_clear or isinstance(name, c.Attribute)):
        raise Refusal(
            "a text is an attribute, as in attributes.channel, or a field that can't identify a person"
        )


def matrix_of(table: ColumnTable, inputs: Sequence[c.Expression]) -> NDArray[np.float64]:
    return np.stack([table[each] for each in inputs], axis=1, dtype=np.float64)


def say(feature: Feature, value: float) -> str:
    """The feature's reason, with its value in place."""
    before, _, after = feature.reason.rpartition("{}")
    return f"{before}{_show(feature, value)}{after}"


def _show(feature: Feature, value: float) -> str:
    if feature.shown_as == "amount":
        return f"{value:,.2f}"
    if feature.shown_as == "duration":
        units = (("days", 86_400), ("hours", 3_600), ("minutes", 60))
        unit, size = next((each for each in units if value >= 2 * each[1]), ("seconds", 1))
        return f"{value / size:.0f} {unit}"
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"
