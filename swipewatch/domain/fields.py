"""What can be declared about a field of a transaction. The declarations are in `domain.transaction`."""

from dataclasses import dataclass
from enum import Enum, auto

from swipewatch.domain.dimensions import Dimension


class ValueType(Enum):
    """How a value is checked, read from a file, compared in a rule and exported."""

    ID = auto()
    KEY = auto()  # An identifier, which is text even if it looks like a number.
    CARD = auto()
    TEXT = auto()
    TIME = auto()
    AMOUNT = auto()
    CURRENCY = auto()
    COUNTRY = auto()
    IP = auto()
    NUMBER = auto()
    FLAG = auto()
    LABEL = auto()
    STATUS = auto()
    OUTCOME = auto()
    LIST = auto()
    JSON = auto()


class Privacy(Enum):
    """What the ANONYMOUS role sees of a field, and what erasing an account does to it."""

    CLEAR = auto()  # Shown, and kept.
    IDENTITY = auto()  # Shown as a pseudonym. Erasure gives the account and its cards new ids.
    PERSONAL = auto()  # Hidden, and erased.
    CARD_DETAIL = auto()  # Hidden, and erased with the card.
    INTERNAL = auto()  # Our own bookkeeping: hidden, and kept or rebuilt.


class Origin(Enum):
    CONTENT = auto()  # The sender gives it, and the same id with another value is a conflict.
    NEWS = auto()  # The sender gives it, with the transaction or in a later update.
    OURS = auto()  # Swipewatch works it out.


@dataclass(frozen=True, slots=True)
class Field:
    value_type: ValueType
    privacy: Privacy
    origin: Origin = Origin.CONTENT  # Imports and exports hold every field that is not OURS.
    required: bool = False
    free_text: bool = False  # It may be long, and keeps its lines.
    bounds: tuple[float, float] | None = None  # The least and the greatest number.
    max_entries: int = 0  # Of a list.
    dimension: Dimension | None = None  # Reports group by it, and `TransactionFilter` takes a list of keys.
    ranged: bool = False  # `TransactionFilter` takes a range of it.
    rule: str | None = None  # Its help text in the rule language. Without one, rules can't read it.
