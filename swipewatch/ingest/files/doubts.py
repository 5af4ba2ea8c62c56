"""What a file leaves unsaid: the doubts that stop an import, and the defaults that it assumes.

Both are values, with the options that settle them, so that a form can offer what the command prints.
"""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal


class Argument(NamedTuple):
    """An option of `swipewatch import` with its value.

    `Options.with_arguments` applies it, except for "equal-rows", which is given to `new_loader`.
    """

    option: str  # Without its dashes, such as "date-format".
    value: str
    # If the user has to complete `value`: what is missing, such as "COLUMN", and any list to pick it from.
    placeholder: str = ""
    choices: Sequence[str] = ()

    def __str__(self) -> str:
        return f"--{self.option} {shlex.quote(self.value + self.placeholder)}"


class Answer(NamedTuple):
    """One way to settle a doubt, or to replace a default."""

    arguments: tuple[Argument, ...]
    when: str = ""  # When to choose it, such as "if they are card numbers".

    def __str__(self) -> str:
        return " ".join(filter(None, [*map(str, self.arguments), self.when]))


class Doubt(NamedTuple):
    question: str
    answers: Sequence[Answer]

    def __str__(self) -> str:
        return self.question + _advice(self.answers)


class Assumption(NamedTuple):
    statement: str
    alternatives: Sequence[Answer] = ()

    def __str__(self) -> str:
        return self.statement + _advice(self.alternatives)


class InDoubt(Refusal):
    """The file can be read in several ways, and nothing is imported until the user has chosen one."""

    def __init__(self, *doubts: Doubt, file: str = "") -> None:
        super().__init__(f"{file} needs a hint: {' '.join(map(str, doubts))}".lstrip())
        self.doubts = doubts


def give(option: str, value: str, when: str = "") -> Answer:
    return Answer((Argument(option, value),), when)


def fill_in(option: str, placeholder: str, when: str = "") -> Answer:
    """An answer whose value only the user knows."""
    return Answer((Argument(option, "", placeholder),), when)


def map_to(field: str, column: str, when: str = "") -> Answer:
    return give("map", f"{field}={column}", when)


def quoted(text: str) -> str:
    """A cell, fit to be shown in a message."""
    shown = mask_digits(" ".join(text.split()))
    return f'"{shown}"' if len(shown) <= 60 else f'"{shown[:60]}…"'


def listed(names: Iterable[object]) -> str:
    """Names in quotes, as in: "a", "b" and "c"."""
    *others, last = (f'"{name}"' for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _advice(answers: Sequence[Answer]) -> str:
    if not answers:
        return ""
    lists = (each.choices for answer in answers for each in answer.arguments if each.placeholder == "COLUMN")
    shown = ", ".join(column[:40] for column in next(lists, ())[:50])
    return f" Give {', or '.join(map(str, answers))}." + (f" The columns are: {shown}" if shown else "")
