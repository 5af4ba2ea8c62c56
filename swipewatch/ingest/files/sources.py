"""Opens a file, or standard input, and tells its format by its content."""

import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TextIO

import chardet
import polars as pl
from python_calamine import CalamineError

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.delimited import read_delimited
from swipewatch.ingest.files.doubts import Doubt, InDoubt, fill_in
from swipewatch.ingest.files.json_lines import read_json
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.parquet import read_parquet
from swipewatch.ingest.files.tables import Recognise, Table
from swipewatch.ingest.files.workbooks import read_workbook

STANDARD_INPUT = Path("-")

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# In a table, where few words have accents, a choice among more code pages is wrong about half the time.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ENCODING_BYTES = 32 << 20  # The first accent may be far down the file.
_DOCUMENT = re.compile(r"\s*(?:<[?!]|<html|<table|\{[ \t]*[\r\n])", re.IGNORECASE)
_JSON = re.compile(r'(?:\s*(?://|#|```).*[\r\n])*\s*(?:(?P<array>\[)\s*[{\]]|\{\s*["}])')


def open_table(path: Path, recognise: Recognise, options: Options, stack: ExitStack) -> Table:
    """The table can be read until `stack` closes."""
    return _table(_rereadable(path, stack), recognise, options)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Raises whatever keeps a file from being read as a Refusal that begins with the file's name."""
    try:
        yield
    except InDoubt as unsettled:
        raise InDoubt(*unsettled.doubts, file=name) from None
    except Refusal as refusal:
        raise Refusal(f"{name} {refusal}") from None
    except UnicodeError:
        question = "It is not all in the encoding that it was read in. Which is it in?"
        answer = fill_in("encoding", "NAME", "with a name such as utf-8 or cp1250")
        raise InDoubt(Doubt(question, [answer]), file=name) from None
    except (EOFError, gzip.BadGzipFile, zlib.error, CalamineError, pl.exceptions.ComputeError) as error:
        raise Refusal(f"{name} is damaged, cut short or not a table: {mask_digits(str(error))}") from None


def _rereadable(path: Path, stack: ExitStack) -> IO[bytes]:
    try:
        stream: IO[bytes] = (
            sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        )
    except OSError as error:
        raise Refusal(f"can't be opened: {error.strerror}") from None
    if not stream.seekable():
        stream = _spool(stream, stack)
    if _start(stream).startswith(_GZIP):
        stream = _spool(io.BufferedReader(gzip.GzipFile(fileobj=stream)), stack)
    return stream


def _spool(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    # The copy may hold card numbers. It has no name, so it goes with the process, even after kill -9.
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    return start


def _table(stream: IO[bytes], recognise: Recognise, options: Options) -> Table:
    start = _start(stream)
    if start == _PARQUET:
        return read_parquet(stream)
    if start in _WORKBOOKS:
        return read_workbook(stream, recognise, options.sheet)

    encoding = (
        options.encoding
        or chardet.detect(
            stream.read(_ENCODING_BYTES + 1),
            max_bytes=_ENCODING_BYTES,
            include_encodings=_ENCODINGS,
            no_match_encoding=None,
        )["encoding"]
    )
    if not encoding:
        raise Refusal("is not CSV, JSON Lines, Parquet or a spreadsheet. If it is text, give its --encoding")

    def open_text() -> TextIO:
        text = open(stream.fileno(), encoding=encoding, newline="", closefd=False)  # noqa: SIM115
        text.seek(0)
        return text

    with open_text() as text:
        head = text.read(10_000)
    if _DOCUMENT.match(head):
        raise Refusal("is HTML, XML or one large JSON object: save it as CSV, xlsx or JSON Lines")
    if json := _JSON.match(head):
        return read_json(open_text, encoding, array=bool(json["array"]))
    return read_delimited(open_text, encoding, recognise, options.separator)
