"""How erasure finds a person in a rejected row whose numbers have been masked.

A mention is a text that may be someone's card or account. The row keeps the keyed hash of each.
"""

import re
from collections.abc import Iterable, Iterator

from swipewatch.domain.card_numbers import SHORTEST, digits_of, find_cards, find_long_numbers
from swipewatch.domain.cards import card_number, keep_number
from swipewatch.domain.secret import Secret

_LONG_GROUP = re.compile(rf"\d{{{SHORTEST},}}")
# What follows a card number in track data is secret, so not even its hash is kept.
_BEFORE_REST_OF_TRACK = re.compile(r"(?:\d{4}[=Dd]|\^)$")


def mentions_in(value: object) -> Iterator[str]:
    """The numbers that masking may hide in a text, or in JSON at any depth."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from mentions_in(item)
        return
    text = str(value)
    yield from (found.digits for found in find_cards(text, expected=True))
    for run in find_long_numbers(text):
        if not _BEFORE_REST_OF_TRACK.search(text, max(0, run.start() - 5), run.start()):
            yield from map(digits_of, {run[0], *_LONG_GROUP.findall(run[0])})
            yield from filter(None, [card_number(run[0])])


def hashed(mentions: Iterable[str], secret: Secret) -> list[str]:
    """The hash of a card number is the id under which that card is stored."""
    return sorted(keep_number(mention, secret).id for mention in mentions)


def hashes_of_ids(ids: Iterable[str], secret: Secret) -> list[str]:
    """What a row that mentions one of these stored accounts or cards has kept."""
    ids = list(ids)
    numbers = [digits_of(run[0]) for id in ids for run in find_long_numbers(id)]
    return [*ids, *hashed({*ids, *numbers}, secret)]
