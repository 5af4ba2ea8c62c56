"""The words of a text, as the `text` filter sees them: whatever their case, accents and apostrophes."""

import re
import unicodedata

from swipewatch.domain.masking import without_fingerprint

APOSTROPHE = "'"

# Marks belong to their word: without them, Devanagari or Thai would fall apart into letters.
_MARKS = "".join(char for char in map(chr, range(0x370, 0x2000)) if unicodedata.category(char)[0] == "M")
_LETTERS = rf"(?:[^\W_]|[{_MARKS}])+"
_WORD = re.compile(rf"{_LETTERS}(?:{APOSTROPHE}{_LETTERS})*")
_LONGEST = 100

_APOSTROPHES = str.maketrans(dict.fromkeys("`\u00b4\u02bb\u02bc\u2018\u2019\u2032", APOSTROPHE))
# The accents of Latin, Greek and Cyrillic letters, and the letters that Unicode doesn't split from theirs.
_UNACCENTED = {
    **str.maketrans("øłđðħ\u0131", "olddhi", "".join(map(chr, range(0x300, 0x370)))),
    **str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"}),
}


def words_of(text: str) -> list[str]:
    """Each word once, in lower case and with no accents. A very long word is cut, to fit the index."""
    folded = text.translate(_APOSTROPHES)
    if not folded.isascii():
        folded = unicodedata.normalize("NFKD", folded).casefold().translate(_UNACCENTED)
    folded = unicodedata.normalize("NFC", folded.lower())
    return list(dict.fromkeys(word[:_LONGEST].rstrip(APOSTROPHE) for word in _WORD.findall(folded)))


def spellings(word: str) -> list[list[str]]:
    """The ways in which others write a word: "mcdonald's" is also "mcdonalds" and "mcdonald s"."""
    parts = word.split(APOSTROPHE)
    return [["".join(parts)], parts] if len(parts) > 1 else [parts]


def _indexed(text: str) -> list[str]:
    words = words_of(text)
    if APOSTROPHE not in "".join(words):  # The usual case, on the way of every transaction.
        return words
    return list(dict.fromkeys(part for word in words for parts in spellings(word) for part in parts))


def searchable(*texts: str | None) -> str | None:
    """The `words` column. A space follows each word, so two of these can be joined as they are."""
    text = " ".join(map(without_fingerprint, filter(None, texts)))
    return "".join(f"{word} " for word in _indexed(text)) or None


def has_beginnings(text: str, beginnings: list[str]) -> bool:
    """Whether each begins some word of the text. `db.sql.words_query` says the same in SQL."""
    words = _indexed(text)

    def begins_one(part: str) -> bool:
        return any(word.startswith(part) for word in words)

    return all(any(all(map(begins_one, parts)) for parts in spellings(each)) for each in beginnings)
