"""Checks of the command line that hold for every command."""

import os
from collections.abc import Iterable

from swipewatch.domain.problems import Refusal


def is_utf8(text: str) -> bool:
    """Python keeps each byte that it couldn't decode, in an argument or a variable, as a lone surrogate."""
    return not any("\udc80" <= char <= "\udcff" for char in text)


def check_arguments(arguments: Iterable[str]) -> None:
    """Only the name of a file that exists may be in another encoding."""
    for position, argument in enumerate(arguments, 1):
        if not is_utf8(argument) and not os.path.lexists(argument):
            raise Refusal(f"argument {position} is not UTF-8 text: check the terminal's encoding")
