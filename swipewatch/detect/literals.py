"""The texts in a condition: each as its field would hold it, and with no card number left among them."""

import ast
from os.path import commonprefix

from swipewatch.detect.source import Fault, Source
from swipewatch.domain import conditions as c
from swipewatch.domain.cards import card_number, keep_card, mask_numbers
from swipewatch.domain.conditions import Expression
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Status

_SENDERS_OWN = {c.Field("id"), c.Field("account"), c.Field("merchant")}


class Literals:
    def __init__(self, source: Source, secret: Secret) -> None:
        self._source, self._secret = source, secret
        self._cards: dict[tuple[int, int], str] = {}
        self._identifiers: set[tuple[int, int]] = set()

    def spelling(self, node: ast.expr, text: str, field: Expression) -> str:
        """The text as this field would hold it. One that it can never hold is a fault."""
        text = text.strip() if isinstance(field, c.Field) else text
        match field:
            case c.Field() if not text:
                raise self._source.fault(node, 'a blank is a missing value: test it with "is None"')
            case c.Field("card") if number := card_number(text):
                self._cards[self._source.span(node)] = number
            case c.Field("currency") if len(text) != 3:
                raise self._source.fault(node, 'a currency is three letters, such as "USD"')
            case c.Field("currency" | "network"):
                return text.upper()
            case c.Field("status"):
                if text.upper() not in Status.__members__:
                    raise self._source.fault(node, f"a status is {' or '.join(Status)}")
                return text.upper()
            case c.Field("bin" | "bin8" as name) if len(text) != (6 if name == "bin" else 8):
                reason = 'bin has six digits and bin8 has eight: for fewer, use startswith(bin, "41")'
                raise self._source.fault(node, reason)
            case _ if field in _SENDERS_OWN:
                self._identifiers.add(self._source.span(node))
        return text

    def without_card_numbers(self) -> str:
        """The text, with ids for the numbers that `card` is compared with. Any other is a fault."""
        text = rest = self._source.text
        for start, end in self._cards.keys() | self._identifiers:
            rest = rest[:start] + "_" * (end - start) + rest[end:]
        for own in (None, *self._cards.values()):
            if (masked := mask_numbers(rest, own)) != rest:
                place = len(commonprefix([masked, rest]))  # noqa: RUF071
                reason = (
                    'this looks like a card number, and those are never kept: only card == "..." can use one'
                )
                raise Fault(reason, text, place, place + 1)
        for (start, end), number in sorted(self._cards.items(), reverse=True):
            text = f'{text[:start]}"{keep_card(number, self._secret).id}"{text[end:]}'
        return text
