"""The words of a text, as the `text` filter sees them."""

import re
import unicodedata

# Marks belong to their word: without them, Devanagari or Thai would fall apart into letters.
_MARKS = "".join(char for char in map(chr, range(0x300, 0x2000)) if unicodedata.category(char)[0] == "M")
_WORD = re.compile(rf"(?:[^\W_]|[{_MARKS}])+")
_LONGEST = 100


def words_of(text: str) -> list[str]:
    """Each word once, in one letter case. A very long word is cut, to fit the index."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return list(dict.fromkeys(word[:_LONGEST] for word in _WORD.findall(folded)))


def searchable(*texts: str | None) -> str | None:
    """The `words` column. A space follows each word, so two of these can be joined as they are."""
    return "".join(f"{word} " for word in words_of(" ".join(filter(None, texts)))) or None


def has_beginnings(text: str, beginnings: list[str]) -> bool:
    """Whether each begins some word of the text, as the `text` filter would have it."""
    words = words_of(text)
    return all(any(word.startswith(beginning) for word in words) for beginning in beginnings)
