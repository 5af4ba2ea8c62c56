"""A view changes what goes into a field and what comes out of it. There are two: anonymised, and scoped."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from swipewatch.access.pseudonyms import Pseudonyms

# Takes the pseudonyms, a field's parent and its true value, which is not null. Gives the value to show.
Veil = Callable[[Pseudonyms, Any, Any], Any]
# Takes the pseudonyms and a field's parent. Gives the value to show, with no look at the true one.
StandIn = Callable[[Pseudonyms, Any], Any]
# Takes the pseudonyms and an input that is not null. Gives the input to use, or refuses it.
Gate = Callable[[Pseudonyms, Any], Any]


@dataclass(frozen=True)
class View:
    """The mappings are by coordinate, as in "Transaction.id"."""

    # Gives the gate of a field's argument, or of an input type's field. It refuses one that has no gate.
    gate_of: Callable[[str, str], Gate]
    veils: Mapping[str, Veil]
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)
    # Checks of all of a field's arguments, for where leaving one out asks for something too.
    checks: Mapping[str, Callable[[Mapping[str, Any]], None]] = field(default_factory=dict)


def as_given(_: Pseudonyms, value: Any) -> Any:
    return value
