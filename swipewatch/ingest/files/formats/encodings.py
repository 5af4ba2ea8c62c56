"""Tells a text file's encoding. Unicode is certain, but a code page is a guess, and is shown as one."""

import re
from typing import IO

import chardet

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.doubts import Assumption, Doubt, InDoubt, fill_in, give, quoted

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN = "cp1252"
# Greek, Hebrew, Arabic, Thai and Big5 are left out, because chardet often takes Western text for them.
# A file in one of those is usually taken for one of these, and so the import still asks.
_OTHERS = ("cp1250", "cp1251", "cp1254", "cp1257", "cp932", "gb18030", "cp949")
_JUDGED_BYTES = 32 << 20  # The first accent may be far down the file.
# A word with a byte beyond ASCII. A sign that stands alone, such as £, says nothing of the alphabet.
_ACCENTED_WORD = re.compile(rb"(?<![@-\xff])(?=[@-\xff]{2})[@-\x7f]*+[\x80-\xff][@-\xff]*")
_ANOTHER = fill_in("encoding", "NAME", "for another")


def detect_encoding(stream: IO[bytes]) -> tuple[str, list[Assumption]]:
    """An export has too few accented words for chardet's choice of a code page to be acted on unasked."""
    start = stream.read(_JUDGED_BYTES + 1)
    guess = chardet.detect(
        start,
        max_bytes=_JUDGED_BYTES,
        include_encodings=(*_UNICODE, _WESTERN, *_OTHERS),
        no_match_encoding=None,
    )["encoding"]
    if not guess:
        raise Refusal("is not CSV, JSON Lines, Parquet or a spreadsheet. If it is text, give its --encoding")
    if guess.lower() in _UNICODE:
        return guess, []
    words = list(dict.fromkeys(_ACCENTED_WORD.findall(start)))
    for word in words:
        if (other := word.decode(guess, "replace")) != (western := word.decode(_WESTERN, "replace")):
            answers = [
                give("encoding", guess.lower(), f"if it has the word {quoted(other)}"),
                give("encoding", _WESTERN, f"if that should be {quoted(western)}"),
                _ANOTHER,
            ]
            raise InDoubt(Doubt("It is not in Unicode. Which code page is it in?", answers))
    examples = ", ".join(quoted(word.decode(_WESTERN, "replace")) for word in words[:3])
    statement = f"The text is in Windows-1252, and has words such as {examples}."
    return "Windows-1252", [Assumption(statement, [_ANOTHER])] if words else []
