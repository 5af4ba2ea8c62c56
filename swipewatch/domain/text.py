"""Texts that look the same are made the same, whichever system typed them."""

import re
import unicodedata

# Characters with no width and no meaning in a name: the byte-order mark, the soft hyphen, the zero-width
# space, the word joiner and the marks of writing direction. Joiners stay, since Persian and emoji need them.
INVISIBLE = "\ufeff\u00ad\u200b\u2060\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
UNUSUAL_SPACES = "\u00a0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u202f\u205f\u3000"
# All that `str.split` splits on.
WHITESPACE = " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\u2028\u2029" + UNUSUAL_SPACES
# PostgreSQL's text can hold neither NUL nor half of a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_PLAIN = str.maketrans(UNUSUAL_SPACES, " " * len(UNUSUAL_SPACES), INVISIBLE)


def unstorable(text: str) -> int | None:
    """The place of the first character that PostgreSQL's text can't hold."""
    return found.start() if (found := UNSTORABLE.search(text)) else None


def tidy(text: str) -> str:
    """With composed accents, ordinary spaces and nothing invisible. Line breaks stay."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_PLAIN))


def normalise(text: str) -> str:
    """A name as it is stored: tidy, with single spaces between its words and none around it."""
    return " ".join(tidy(text).split())


def stored_id(text: str) -> str:
    """A transaction's id keeps its inner spaces, since two ids that look different are two payments."""
    return tidy(text).strip()


def lower(text: str) -> str:
    """Lower case, letter by letter as PostgreSQL's pg_c_utf8 does it, and with one form of sigma."""
    return text.lower() if text.isascii() else text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")


def fold(text: str) -> str:
    """The form in which `in` compares texts. `db.reports.conditions` says the same in SQL."""
    return lower(normalise(text))
