"""Which transactions a question is about: a small tree that is hashable, and so can key a batch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal

from swipewatch.domain.conditions import Expression
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.time import ALWAYS, Span

Operator = Literal["<", "<=", "=", ">=", ">"]


@dataclass(frozen=True, slots=True)
class Facet:
    """A dimension with its arguments, such as an attribute's name or a time zone."""

    dimension: Dimension
    attribute: str | None = None  # For ATTRIBUTE.
    zone: str = "UTC"  # For the calendar dimensions.
    digits: int = 6  # For BIN: how many leading digits make the key.


@dataclass(frozen=True, slots=True)
class In:
    """The facet's key is one of these. None stands for a missing value."""

    facet: Facet
    keys: tuple[str | None, ...]


@dataclass(frozen=True, slots=True)
class InCategories:
    """The category has one of these ids or names. `resolvers.filters` makes it an `In` before any SQL."""

    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Compare:
    column: str
    operator: Operator
    value: Decimal | float | datetime


@dataclass(frozen=True, slots=True)
class Words:
    """Each of these begins some word of the transaction."""

    beginnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Holds:
    """A condition in the rule language, without windows, is true."""

    condition: Expression


@dataclass(frozen=True, slots=True)
class RaisedBy:
    """One of these live rules raised the transaction's alert, and no live rule outside `only` did."""

    names: tuple[str | None, ...]
    only: tuple[str | None, ...]


@dataclass(frozen=True, slots=True)
class CardHas:
    filter: "Filter"


@dataclass(frozen=True, slots=True)
class AnyOf:
    filters: tuple["Filter", ...]


@dataclass(frozen=True, slots=True)
class Not:
    filter: "Filter"


Test = In | InCategories | Compare | Words | Holds | RaisedBy | CardHas | AnyOf | Not


@dataclass(frozen=True, slots=True)
class Filter:
    """The transactions that occurred in `span` and pass every test."""

    span: Span = ALWAYS
    tests: tuple[Test, ...] = ()

    def narrowed(self, *tests: Test) -> "Filter":
        return Filter(self.span, self.tests + tests)

    def within(self, scope: "Filter") -> "Filter":
        """What this would match in a store that held only what `scope` matches.

        So `cardHas` is narrowed too. The scope's own `cardHas` still looks at the whole store.
        """

        def seen(filter: Filter) -> Filter:
            # A test that both have is kept once, since the quickest plans are for a filter of one test.
            tests = dict.fromkeys([*scope.tests, *below(filter).tests])
            return Filter(filter.span & scope.span, tuple(tests))

        def below(filter: Filter) -> Filter:
            return Filter(filter.span, tuple(map(narrowed, filter.tests)))

        def narrowed(test: Test) -> Test:
            if isinstance(test, CardHas):
                return CardHas(seen(test.filter))
            if isinstance(test, AnyOf):
                return AnyOf(tuple(map(below, test.filters)))
            return Not(below(test.filter)) if isinstance(test, Not) else test

        return seen(self)

    def reach(self) -> Span:
        """The span of time that can affect the answer. `cardHas` looks beyond `span`."""
        spans = [self.span, *(inner.span for inner in self.card_filters())]
        return Span(min(span.start for span in spans), max(span.end for span in spans))

    def card_filters(self) -> list["Filter"]:
        return [test.filter for test in self.walk() if isinstance(test, CardHas)]

    def rewritten(self, changes: Mapping[Test, Test]) -> "Filter":
        """With each test that is a key of `changes`, at any depth, replaced by its value."""

        def below(test: Test) -> Test:
            if isinstance(test, CardHas | Not):
                return type(test)(test.filter.rewritten(changes))
            if isinstance(test, AnyOf):
                return AnyOf(tuple(option.rewritten(changes) for option in test.filters))
            return changes.get(test, test)

        return Filter(self.span, tuple(map(below, self.tests)))

    def walk(self) -> Iterator[Test]:
        """Its tests, and all below them."""
        for test in self.tests:
            yield test
            if isinstance(test, CardHas | Not):
                yield from test.filter.walk()
            elif isinstance(test, AnyOf):
                for option in test.filters:
                    yield from option.walk()


def having(dimension: Dimension, key: str | None) -> In:
    """The test for one merchant, one card, one BIN prefix and so on."""
    if dimension is Dimension.BIN and key is not None:
        return In(Facet(dimension, digits=len(key)), (key,))
    return In(Facet(dimension), (key,))
