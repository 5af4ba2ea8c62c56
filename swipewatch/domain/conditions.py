"""The rule language's vocabulary, and its syntax tree: checked for type, hashable, free of source text."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from swipewatch.domain import transaction
from swipewatch.domain.fields import ValueType

# Computed numbers this close count as equal, so that 3 * (10 / 3) == 10. A window's value is a binary float,
# so where there is one, numbers within NEAR_SHARE of their size count as equal too.
NEAR, NEAR_SHARE = Decimal("1e-9"), 1e-14
QUOTIENT_PLACES = 30  # A division in decimals is cut off after this many.
# The text of an attribute that can be read as a number. Python and PostgreSQL both use this pattern.
NUMERIC = r"-?[0-9]{1,30}(\.[0-9]{1,30})?"
# A category that is a merchant category code. A spreadsheet drops its leading zero.
MCC_PATTERN = "[0-9]{3,4}"


class Kind(StrEnum):
    """A value's type, named as an error message names it."""

    NUMBER = "a number"
    TEXT = "text"
    TRUTH = "true or false"
    TIME = "a time"
    TEXTS = "a list of texts"


class Name(NamedTuple):
    kind: Kind
    meaning: str
    column: str  # The transaction's field that it is read from.


_KINDS = {
    ValueType.TIME: Kind.TIME,
    **dict.fromkeys([ValueType.AMOUNT, ValueType.NUMBER], Kind.NUMBER),
    **dict.fromkeys([ValueType.LIST, ValueType.JSON], Kind.TEXTS),
}
FIELDS = {
    **{
        name: Name(_KINDS.get(field.value_type, Kind.TEXT), field.rule, name)
        for name, field in transaction.FIELDS.items()
        if field.rule
    },
    "bin8": Name(Kind.TEXT, "The card's first eight digits, where they are kept.", "bin"),
    "mcc": Name(Kind.NUMBER, 'The category as a merchant category code: mcc in ["3000-3299"].', "category"),
    "hour": Name(Kind.NUMBER, "The hour of the day in UTC: 0 to 23.", "occurred_at"),
    "weekday": Name(Kind.NUMBER, "The day of the week in UTC: 1 (Monday) to 7.", "occurred_at"),
}


class Expression(Struct, frozen=True, cache_hash=True):
    """A node of the tree. Nodes compare by value, so a repeated subexpression is computed once."""


class Number(Expression, frozen=True):
    value: Decimal  # A time is a number of microseconds since 1970.


class Text(Expression, frozen=True):
    value: str


class Truth(Expression, frozen=True):
    value: bool


class Field(Expression, frozen=True):
    name: str  # One of FIELDS. Code may also read "label", which no condition can.


# As the first step of a path, it means that the attribute is the account's. No condition can hold a NUL.
OF_ACCOUNT = "\0account"


class Attribute(Expression, frozen=True):
    """A value in `attributes`, read as `kind`. A value of another type counts as missing."""

    path: tuple[str, ...]
    kind: Kind


class Sent(Expression, frozen=True):
    """The attribute is there and is not null. It may be an object or an array."""

    path: tuple[str, ...]


class LocalTime(Expression, frozen=True):
    """A part of `occurred_at` in a time zone. "day" counts the days since 1970."""

    part: Literal["hour", "weekday", "day"]
    zone: str


class Arithmetic(Expression, frozen=True):
    operator: Literal["+", "-", "*", "/", "%"]
    left: Expression
    right: Expression


class Absolute(Expression, frozen=True):
    value: Expression


class Length(Expression, frozen=True):
    value: Expression


class Comparison(Expression, frozen=True):
    operator: Literal["<", "<=", "==", "!=", ">=", ">"]
    left: Expression
    right: Expression

    @property
    def computed(self) -> bool:
        """Whether a side may carry a rounding error, and so is compared within NEAR."""
        return _has_arithmetic(self)


class Among(Expression, frozen=True):
    """The text, or one of the texts, is one of `options`, which are folded (see `domain.text`)."""

    value: Expression
    options: frozenset[str]


class InRanges(Expression, frozen=True):
    """The IP address is in one of the ranges, which are spelt as `domain.addresses.as_range` gives them."""

    value: Expression
    ranges: frozenset[str]


class InList(Expression, frozen=True):
    """The text, or one of the texts, is an item of a saved list."""

    value: Expression
    name: str
    salt: bytes  # See `domain.masking.fingerprint`.

    def __repr__(self) -> str:
        return f"InList({self.value!r}, {self.name!r})"


@dataclasses.dataclass(frozen=True)
class Risks:
    """One version of a saved risk table. Versions are told apart by their times, and not by their entries."""

    saved_at: datetime
    learned_until: datetime
    entries: Mapping[str | None, float] = dataclasses.field(compare=False, repr=False)


class SavedRisk(Expression, frozen=True):
    """The smoothed risk of the row's `key` in a saved risk table. It is 1 for a key that the table lacks."""

    name: str
    # The parser knows only the name. `detect.language.references` fills these in from the store.
    key: Expression | None = None
    risks: Risks | None = None


ANY_DIGIT = "\0"  # In `Contains.part`, for a digit or the star that hides one. No condition can hold a NUL.


class Contains(Expression, frozen=True):
    """The text, or one of the texts, has this part. A masked value's fingerprint is no part of it."""

    value: Expression
    part: str  # In lower case.
    place: Literal["anywhere", "startswith", "endswith", "whole"]

    @property
    def pattern(self) -> str:
        """As a regular expression. Python and PostgreSQL both use it."""
        start = "^" if self.place in ("startswith", "whole") else ""
        end = r"\Z" if self.place in ("endswith", "whole") else ""
        return start + "[0-9*]".join(map(re.escape, self.part.split(ANY_DIGIT))) + end


class Present(Expression, frozen=True):
    value: Expression


class Not(Expression, frozen=True):
    value: Expression


class And(Expression, frozen=True):
    parts: tuple[Expression, ...]


class Or(Expression, frozen=True):
    parts: tuple[Expression, ...]


class InDecimals(Expression, frozen=True):
    """A number with all its digits, where a binary float would hold only 15. Never written in a condition."""

    value: Expression


class Hash(Expression, frozen=True):
    """64 bits that stand for a text. Never written in a condition: windows group by it."""

    value: Expression


class AsNumber(Expression, frozen=True):
    """A test as 1 or 0, or a `Hash` as a float. It is missing unless `present` holds.

    It is never written in a condition: see `detect.language.previous`.
    """

    value: Expression
    present: Expression


ALWAYS_TRUE = Truth(True)


class Window(Expression, frozen=True):
    """An aggregate of the transactions that share `by`, in (t - offset - over, t - offset]."""

    function: str
    by: tuple[Expression, ...]
    over: timedelta
    of: Expression | None = None
    where: Expression = ALWAYS_TRUE
    prior: bool = False
    offset: timedelta = timedelta()
    calendar: bool = False  # `over` is the UTC hour or day that holds t.


AMOUNT, CURRENCY, OCCURRED_AT = Field("amount"), Field("currency"), Field("occurred_at")
SCORE, RISK_SCORE, STATUS = Field("score"), Field("risk_score"), Field("status")
CATEGORY, COUNTRY, IP = Field("category"), Field("country"), Field("ip")
MCC, OUTCOME = Field("mcc"), Field("outcome")
BILLING_AMOUNT, NET_AMOUNT = Field("billing_amount"), Field("net_amount")
BILLING_NET_AMOUNT = Field("billing_net_amount")
# Amounts in the transaction's currency are never missing. Those in the store's are, where there is no rate.
OWN_AMOUNTS, BILLING_AMOUNTS = (AMOUNT, NET_AMOUNT), (BILLING_AMOUNT, BILLING_NET_AMOUNT)
MONEY_FIELDS = (*OWN_AMOUNTS, *BILLING_AMOUNTS)
# These are zero once a transaction is blocked, so they change with its own decision.
NET_AMOUNTS = frozenset({NET_AMOUNT, BILLING_NET_AMOUNT})
IS_FRAUD = Comparison("==", Field("label"), Text("FRAUD"))


def children(node: Expression) -> Iterator[Expression]:
    for value in astuple(node):
        yield from (
            part for part in (value if isinstance(value, tuple) else [value]) if isinstance(part, Expression)
        )


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all below it."""
    yield node
    for child in children(node):
        yield from walk(child)


def rewritten(node: Expression, changes: Mapping[Expression, Expression]) -> Expression:
    """The node, with each part that is a key of `changes` replaced by its value."""

    def below(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(below, value))
        return rewritten(value, changes) if isinstance(value, Expression) else value

    return changes.get(node) or type(node)(*map(below, astuple(node))) if changes else node


@lru_cache(maxsize=4096)
def needs_decimals(node: Expression) -> bool:
    """Whether this is a test of numbers that binary floats could get wrong, and PostgreSQL would not."""
    if windows_in(node):
        return False
    match node:
        case Present(value):
            return _has_arithmetic(value)
        case Comparison(_, (Field() as field) | Absolute(Field() as field), Number(number)) if (
            field in MONEY_FIELDS
        ):
            return 10_000 % number.as_integer_ratio()[1] != 0  # It has more places than an amount.
        case Comparison(_, Field() | Length() | LocalTime() | SavedRisk(), Number(number)):
            return Decimal(repr(float(number))) != number
        case Comparison(_, left, _):
            return kind_of(left) is not Kind.TEXT
    return False


def reads_own(node: Expression, fields: Collection[Expression]) -> bool:
    """Whether the value depends on one of these in the judged transaction, and not only in earlier ones."""
    if isinstance(node, Window) and (node.prior or node.offset):
        return any(key in fields for key in node.by)
    return node in fields or any(reads_own(child, fields) for child in children(node))


def fields_in(nodes: Iterable[Expression]) -> set[Field]:
    return {part for node in nodes for part in walk(node) if isinstance(part, Field)}


def windows_in(node: Expression) -> list[Window]:
    return [part for part in walk(node) if isinstance(part, Window)]


def account_paths(nodes: Iterable[Expression]) -> set[tuple[str, ...]]:
    """The paths of the account's attributes that these read."""
    paths = (part.path for node in nodes for part in walk(node) if isinstance(part, Attribute | Sent))
    return {path[1:] for path in paths if path[0] == OF_ACCOUNT}


def lists_in(node: Expression) -> list[InList]:
    return [part for part in walk(node) if isinstance(part, InList)]


def risks_in(node: Expression) -> list[SavedRisk]:
    return [part for part in walk(node) if isinstance(part, SavedRisk)]


@lru_cache(maxsize=4096)
def _has_arithmetic(node: Expression) -> bool:
    return any(isinstance(part, Arithmetic) for part in walk(node))


@lru_cache(maxsize=4096)
def kind_of(node: Expression) -> Kind:
    match node:
        case Field(name):
            return FIELDS[name].kind if name in FIELDS else Kind.TEXT
        case Attribute(_, kind):
            return kind
        case Text():
            return Kind.TEXT
        case (
            Number()
            | Arithmetic()
            | Absolute()
            | Length()
            | Window()
            | Hash()
            | LocalTime()
            | AsNumber()
            | SavedRisk()
        ):
            return Kind.NUMBER
    return Kind.TRUTH


def all_of(*parts: Expression) -> Expression:
    left = tuple(dict.fromkeys(part for part in parts if part != ALWAYS_TRUE))
    return And(left) if len(left) > 1 else left[0] if left else ALWAYS_TRUE


def any_of(*parts: Expression) -> Expression:
    left = tuple(dict.fromkeys(parts))
    if ALWAYS_TRUE in left:
        return ALWAYS_TRUE
    return Or(left) if len(left) > 1 else left[0] if left else Truth(False)
