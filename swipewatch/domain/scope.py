"""The part of the store that a scoped caller sees."""

from dataclasses import dataclass
from enum import StrEnum


class Reveal(StrEnum):
    """What a scoped caller sees of its own transactions only if that was granted. It may be the suspect."""

    SCORES = "SCORES"
    LABELS = "LABELS"
    OUTCOMES = "OUTCOMES"
    HITS = "HITS"
    NOTES = "NOTES"
    ATTRIBUTES = "ATTRIBUTES"
    CASES = "CASES"


@dataclass(frozen=True, slots=True)
class Scope:
    # A `TransactionFilter` as JSON, with sorted keys. Each request reads it anew, so `last` keeps moving.
    where: str
    revealed: frozenset[Reveal] = frozenset()
