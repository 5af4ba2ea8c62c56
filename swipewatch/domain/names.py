"""Checks the names that users give to rules, monitors, lists and risk tables."""

from keyword import iskeyword

from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal

MAX_NAME = 100


def read_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise Refusal(f"a name has from 1 to {MAX_NAME} printable characters", field="name")
    if mask_numbers(name) != name:
        raise Refusal("this name looks like a card number, and those are never kept", field="name")
    return name


def read_list_name(name: str) -> str:
    return read_identifier(name, "a list", "lists.stolen_cards")


def read_identifier(name: str, of: str, example: str) -> str:
    """Checks a name that conditions are to use."""
    name = read_name(name)
    if not name.isascii() or not name.isidentifier() or iskeyword(name):
        reason = f"{of}'s name is letters, digits and underscores, so that a rule can say {example}"
        raise Refusal(reason, field="name")
    return name
