"""What to write instead, for a condition that is spelt as in SQL, JavaScript or a word processor."""

import re
from keyword import kwlist
from typing import NamedTuple

AS_WORDS = 'write "and", "or" and "not" as words'
A_LIST = 'after "in" comes a list, as in ["a", "b"] or lists.watch'

_IN_BRACKETS = 'this name goes in brackets and quotes, as in attributes["3ds"]'
_QUOTED = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*""")
_WORD = r"(?<![\w.])"
# None of these belongs in a condition, outside its quotes and comments.
_HABITS = {
    "[\u2018\u2019\u201c-\u201e\u00ab\u00bb`]": 'use straight quotes, as in "travel"',
    r"[^\S \t\r\n]|[\u200b\ufeff]": "this is not a plain space: type it again",
    "=>|\u2265": 'write ">="',
    "=<|\u2264": 'write "<="',
    "<>|!==|\u2260": 'write "!="',
    "===": 'write "=="',
    "&&?|\\|\\|?|!(?!=)": AS_WORDS,
    "[$\u00a3\u00a5\u20ac]": 'write the number alone, as in: amount > 100 and currency == "USD"',
    "@": "a saved list is written as in lists.watch",
    rf"(?<=\.)(?:{'|'.join(kwlist)})\b|(?<=[a-z]\.)\d\w*": _IN_BRACKETS,
    rf"{_WORD}0+[1-9]\d*": "write a number without zeros in front, and a code in quotes",
    rf"{_WORD}\d+[kKM]\b": "write the number in full",
    rf"{_WORD}(?i:is (?:not )?null)\b": 'write "is None" or "is not None"',
    rf"{_WORD}(?=[A-Z])(?i:and|or|not|in|is)\b": 'write "and", "or", "not", "in" and "is" in lower case',
    rf"{_WORD}(?i:between)\b": "write a range as in: 1 <= amount <= 5",
    rf"{_WORD}(?i:i?like|contains|includes)\b": 'write "amzn" in merchant, or startswith(merchant, "amzn")',
}


class Hint(NamedTuple):
    reason: str
    start: int
    end: int


def foreign_habit(text: str) -> Hint | None:
    """A hint for the first construct from another language in a condition that failed to parse."""
    bare = _QUOTED.sub(lambda quoted: "'" * len(quoted[0]), text)
    found = ((re.search(pattern, bare), reason) for pattern, reason in _HABITS.items())
    return min((Hint(reason, *at.span()) for at, reason in found if at), key=lambda h: h.start, default=None)


def stray_comma(text: str) -> Hint:
    if number := re.search(r"[<>=]\s*-?(\d+(?:,\d+)+)", text):
        return Hint("write a number without commas, as in 1000 or 9.95", *number.span(1))
    return Hint('join conditions with "and" or "or"', 0, len(text))


def explain(message: str, rest: str) -> str:
    """Rewords Python's syntax errors for users who don't know that conditions are parsed as Python."""
    if not rest.strip():
        return (
            "the condition is not finished"
            if message.startswith("invalid syntax")
            else "the brackets don't match"
        )
    if rest.startswith("=") or "'=='" in message:
        return 'compare with "==", not "="'
    if "parenthesis" in message or "never closed" in message or "unmatched" in message:
        return "the brackets don't match"
    if "unterminated" in message:
        return "this text has no closing quote"
    if "decimal literal" in message:
        return 'this is not a number: a duration goes in quotes, as in over="10m"'
    if message.startswith("invalid syntax"):
        return 'this can\'t be read: is a comparison, a comma, an "and" or an "or" missing?'
    return message
