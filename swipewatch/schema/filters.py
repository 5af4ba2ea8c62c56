"""`TransactionFilter`, and its translation into a `domain.filter.Filter`."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Self

import strawberry
from pydantic.alias_generators import to_camel

from swipewatch.detect.language.categories import category_tests
from swipewatch.detect.language.parse import parse_filter
from swipewatch.domain.addresses import read_address, read_range
from swipewatch.domain.cards import card_ids
from swipewatch.domain.conditions import IP, InList, InRanges, risks_in, walk
from swipewatch.domain.countries import read_country
from swipewatch.domain.currencies import currency_code
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import (
    AnyOf,
    CardHas,
    Compare,
    Facet,
    Filter,
    Holds,
    In,
    InCategories,
    Not,
    Operator,
    Test,
    Words,
)
from swipewatch.domain.masking import stored_name
from swipewatch.domain.problems import Refusal, about
from swipewatch.domain.time import EARLIEST, LATEST, Span
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import ERASED, FIELDS, Label, Outcome, Status
from swipewatch.domain.words import words_of
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.filters import resolved
from swipewatch.schema.fields import optional

MAX_VALUES = 10_000
MAX_WORDS = 50

_YEARS = range(1900, 3000)
_ARRIVALS = re.compile("[0-9]{1,18}")
_BIN_PREFIX = re.compile("[0-9]{1,8}")
_CODES = {Dimension.COUNTRY: read_country, Dimension.IP: read_address}


class RemembersFields:
    """An input that can tell a field that was given as null from one that was left out."""

    given_fields: Collection[str]

    def __new__(cls, **values: Any) -> Self:
        input = super().__new__(cls)
        input.given_fields = tuple(values)
        return input


class _Range(RemembersFields):
    gt: Any
    gte: Any
    lt: Any
    lte: Any

    def bounds(self) -> list[tuple[Operator, Any]]:
        # Said as an equality, one exact amount is something that PostgreSQL can estimate.
        closed: list[tuple[Operator, Any]]
        closed = [("=", self.gte)] if self.gte == self.lte else [(">=", self.gte), ("<=", self.lte)]
        closed += [(">", self.gt), ("<", self.lt)]
        return [(operator, value) for operator, value in closed if value is not None]


@strawberry.input
class DecimalRange(_Range):
    gt: Decimal | None = None
    gte: Decimal | None = None
    lt: Decimal | None = None
    lte: Decimal | None = None


@strawberry.input
class FloatRange(_Range):
    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None


@strawberry.input
class TimeRange(RemembersFields):
    from_: datetime | None = optional("Inclusive.", name="from")
    to: datetime | None = optional("Exclusive.")
    last: timedelta | None = optional(
        "The span that ends at `to`, or else at the next whole second. Not with `from`."
    )

    def span(self, context: Context) -> Span:
        start, end = _bound(self.from_, "from"), _bound(self.to, "to")
        if self.last is None:
            return Span(start or EARLIEST, end or LATEST)
        if start is not None:
            raise Refusal("`last` and `from` both say where the range starts: give one of them", field="last")
        end = end or context.now()
        return Span(end - self.last, end)


@strawberry.input(
    description="Fields combine with AND; the values of a list with OR, so an empty list matches nothing."
)
class TransactionFilter(TimeRange):
    card: list[strawberry.ID] | None = optional("Card numbers, tokens or `Card.id`s.")
    account: list[strawberry.ID] | None = None
    merchant: list[str] | None = None
    bin: list[str] | None = optional("Leading digits of the card number, one to eight.")
    last4: list[str] | None = None
    network: list[str] | None = None
    category: list[str] | None = optional("Ids, merchant category codes or names.")
    type: list[str] | None = None
    location: list[str] | None = None
    country: list[str] | None = optional("ISO 3166 codes of any of the three kinds.")
    device: list[str] | None = None
    ip: list[str] | None = optional("Addresses, or ranges such as 203.0.113.0/24.")
    email: list[str] | None = optional("In any letter case.")
    currency: list[str] | None = None
    tag: list[str] | None = None
    status: list[Status] | None = None
    decline_reason: list[str] | None = None
    three_d_secure: list[str] | None = None
    label: list[Label] | None = None
    labelled: TimeRange | None = optional("When the label became known: for the fraud reported this month.")
    outcome: list[Outcome] | None = None
    rule: list[str] | None = optional("Hit by one of these rules, live or in shadow.")
    amount: DecimalRange | None = optional("In each transaction's own currency, as the next two are.")
    net_amount: DecimalRange | None = None
    chargeback_total: DecimalRange | None = None
    billing_amount: DecimalRange | None = optional("In the store's currency.")
    risk_score: FloatRange | None = None
    text: str | None = optional(
        "Every one of these words, or beginnings of words, in the merchant, location, notes or item names. "
        "Letter case, accents and apostrophes don't matter."
    )
    condition: str | None = optional(
        "In the rule language, without windows: `merchant in lists.watch and attributes.channel == 'web'`."
    )
    card_has: "TransactionFilter | None" = optional(
        "The card has some transaction that matches: for a common point of "
        "purchase, or a list of cards to reissue."
    )
    as_of: str | None = optional("Only those that had arrived by this `Snapshot.asOf`.")
    or_: "list[TransactionFilter] | None" = optional("One of these filters matches.", name="or")
    not_: "TransactionFilter | None" = optional(
        "Every transaction that this filter doesn't match, those with a missing value included.", name="not"
    )

    def read(self, context: Context) -> Filter:
        """Once for a request, though a nested field asks for each of its parents."""
        if id(self) not in context.filters:
            context.filters[id(self)] = self, Filter(self.span(context), tuple(self._tests(context)))
        return context.filters[id(self)][1]

    def _tests(self, context: Context) -> Iterator[Test]:
        for name, dimension in LISTS:
            if (values := getattr(self, name)) is not None:
                yield _one_of(context, dimension, values)
        for column in _RANGES:
            if allowed := getattr(self, column):
                yield from (Compare(column, *bound) for bound in allowed.bounds())
        if self.labelled:
            start, end = self.labelled.span(context)
            yield from (Compare("labelled_at", ">=", start), Compare("labelled_at", "<", end))
        if self.text and not self.text.isspace():
            yield _words(self.text)
        if self.condition is not None:
            yield _holds(context, self.condition)
        if self.card_has:
            yield CardHas(self.card_has.read(context))
        if self.as_of is not None:
            yield _arrived_by(self.as_of)
        if self.or_ is not None:
            yield AnyOf(tuple(option.read(context) for option in self.or_))
        if self.not_:
            yield Not(self.not_.read(context))


LISTS = [(field.dimension.lower(), field.dimension) for field in FIELDS.values() if field.dimension]
_RANGES = [name for name, field in FIELDS.items() if field.ranged]


async def read_filter(where: TransactionFilter | None, context: Context) -> Filter:
    return await resolved(context, Filter() if where is None else where.read(context))


def read_key(context: Context, dimension: Dimension, text: str) -> str:
    return stored_key(context.runtime.salt, dimension, text)


def stored_key(salt: bytes, dimension: Dimension, text: str) -> str:
    """A user's spelling of a key, as it is stored. For a card, see `card_ids`."""
    # An erasure may have put a random id in place of an address in a saved filter. It matches nothing.
    if (read := _CODES.get(dimension)) and not (dimension is Dimension.IP and text.startswith(ERASED)):
        with about(dimension.lower()):
            return read(text)
    key = stored_name(dimension.lower(), text, salt)
    if dimension is Dimension.BIN and not _BIN_PREFIX.fullmatch(key):
        raise Refusal("a BIN is the first one to eight digits of a card number", field="bin")
    return (currency_code(key) or key) if dimension is Dimension.CURRENCY and key.isdecimal() else key


def _one_of(context: Context, dimension: Dimension, values: list[str]) -> Test:
    if len(values) > MAX_VALUES:
        raise Refusal(
            f"a filter's list may have {MAX_VALUES:,} values", code="LIMIT", field=to_camel(dimension.lower())
        )
    if dimension is Dimension.CARD:
        ids = (id for value in values for id in card_ids(value, context.runtime.secret))
        return In(Facet(dimension), tuple(dict.fromkeys(ids)))
    if dimension is Dimension.IP and any("/" in value for value in values):
        with about("ip"):
            ranges = frozenset(read_range(value) for value in values if not value.startswith(ERASED))
        return Holds(InRanges(IP, ranges))
    keys = tuple(dict.fromkeys(read_key(context, dimension, value) for value in values))
    if dimension is Dimension.CATEGORY:
        context.footprint.topics.add(Topic.ENRICHMENT)
        return InCategories(keys)
    if dimension is not Dimension.BIN:
        return In(Facet(dimension), keys)
    options = [
        In(Facet(dimension, digits=digits), tuple(key for key in keys if len(key) == digits))
        for digits in sorted(set(map(len, keys)))
    ]
    return options[0] if len(options) == 1 else AnyOf(tuple(Filter(tests=(option,)) for option in options))


def _holds(context: Context, text: str) -> Test:
    condition = parse_filter(text, context.runtime.secret)
    if any(isinstance(node, InList) for node in walk(condition)):
        context.now()  # A list's items expire, so the answer depends on the clock.
        context.footprint.topics.add(Topic.LISTS)
    if risks_in(condition):
        context.footprint.topics.add(Topic.LISTS)
    if category_tests(condition):
        context.footprint.topics.add(Topic.ENRICHMENT)
    return Holds(condition)


def _words(text: str) -> Test:
    words = words_of(text)
    if len(words) > MAX_WORDS:
        raise Refusal(f"`text` may have {MAX_WORDS} words", code="LIMIT", field="text")
    return Words(tuple(words)) if words else AnyOf(())


def _arrived_by(as_of: str) -> Test:
    if not _ARRIVALS.fullmatch(as_of):
        raise Refusal("`asOf` is not a Snapshot.asOf", field="asOf")
    return Compare("seq", "<=", int(as_of))


def _bound(instant: datetime | None, field: str) -> datetime | None:
    if instant is not None and instant.year not in _YEARS:
        raise Refusal(
            f"`{field}` is in the year {instant.year}: give one from "
            f"{_YEARS[0]} to {_YEARS[-1]}, or leave it out",
            field=field,
        )
    return instant and instant.astimezone(UTC)
