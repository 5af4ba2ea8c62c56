"""Opens a file, an upload or standard input, and tells its format by its content."""

import gzip
import io
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TextIO

import polars as pl
from python_calamine import CalamineError

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.doubts import Doubt, InDoubt, fill_in
from swipewatch.ingest.files.formats.delimited import read_delimited
from swipewatch.ingest.files.formats.ecb import XML_MARK, read_ecb_xml
from swipewatch.ingest.files.formats.encodings import detect_encoding
from swipewatch.ingest.files.formats.json_lines import read_json
from swipewatch.ingest.files.formats.own_exports import JUDGED_BYTES, is_own_csv, read_own_csv
from swipewatch.ingest.files.formats.parquet import read_parquet
from swipewatch.ingest.files.formats.raw_files import CountFields, RawFile
from swipewatch.ingest.files.formats.uploads import Upload, private_file
from swipewatch.ingest.files.formats.workbooks import read_workbook
from swipewatch.ingest.files.options import Options

STANDARD_INPUT = Path("-")

_GZIP, _ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1"
_WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")
_DAMAGED = (
    EOFError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
    CalamineError,
    pl.exceptions.ComputeError,
)
_DOCUMENT = re.compile(r"\s*(?:<[?!]|<html|<table|\{[ \t]*[\r\n])", re.IGNORECASE)
_JSON = re.compile(r'(?:\s*(?://|#|```).*[\r\n])*\s*(?:(?P<array>\[)\s*[{\]]|\{\s*["}])')


def open_raw_file(
    file: Path | Upload, count_fields: CountFields, options: Options, stack: ExitStack
) -> RawFile:
    """The file can be read until `stack` closes."""
    return _by_format(_rereadable(file, stack), count_fields, options)


@contextmanager
def errors_naming(name: str) -> Iterator[None]:
    """Turns any error in reading a file into a Refusal that begins with the file's name."""
    try:
        yield
    except InDoubt as unsettled:
        raise InDoubt(*unsettled.doubts, file=name) from None
    except Refusal as refusal:
        raise Refusal(f"{name} {refusal}", code=refusal.problem.code) from None
    except UnicodeError:
        question = "It is not all in the encoding that it was read in. Which is it in?"
        answer = fill_in("encoding", "NAME", "with a name such as utf-8 or cp1250")
        raise InDoubt(Doubt(question, [answer]), file=name) from None
    except _DAMAGED as error:
        raise Refusal(f"{name} is damaged, cut short or not a table: {mask_digits(str(error))}") from None


def _rereadable(file: Path | Upload, stack: ExitStack) -> IO[bytes]:
    def spooled(stream: IO[bytes]) -> IO[bytes]:
        # The copy may hold card numbers. It has no name, so it goes with the process, even after kill -9.
        if isinstance(file, Upload):
            file.unpack(stream, copy := stack.enter_context(private_file()))
        else:
            shutil.copyfileobj(stream, copy := stack.enter_context(TemporaryFile()))  # noqa: SIM115
        return copy

    stream = file.content if isinstance(file, Upload) else _open(file, stack)
    if not stream.seekable():
        stream = spooled(stream)
    if _start(stream).startswith(_GZIP):
        stream = spooled(io.BufferedReader(gzip.GzipFile(fileobj=stream)))
    if _start(stream) == _ZIP:
        archive = stack.enter_context(zipfile.ZipFile(stream))
        members = archive.infolist()
        if isinstance(file, Upload):
            file.check_size(sum(member.file_size for member in members))
        # A workbook is a zip file too, but it has several members.
        if len(members) == 1:
            try:
                stream = spooled(archive.open(members[0]))
            except RuntimeError:
                raise Refusal("is encrypted, or zipped in an unusual way: unzip it first") from None
    return stream


def _open(path: Path, stack: ExitStack) -> IO[bytes]:
    try:
        return sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
    except OSError as error:
        raise Refusal(f"can't be opened: {error.strerror}") from None


def _start(stream: IO[bytes], size: int = 4) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _open_text(stream: IO[bytes], encoding: str) -> TextIO:
    text = open(stream.fileno(), encoding=encoding, newline="", closefd=False)  # noqa: SIM115
    text.seek(0)
    return text


def _by_format(stream: IO[bytes], count_fields: CountFields, options: Options) -> RawFile:
    start = _start(stream)
    if start == _PARQUET:
        return read_parquet(stream)
    if start in _WORKBOOKS:
        return read_workbook(stream, count_fields, options.sheet)
    if XML_MARK in _start(stream, 500):
        return read_ecb_xml(stream)
    if is_own_csv(_start(stream, JUDGED_BYTES)):
        return read_own_csv(partial(_open_text, stream, options.encoding or "utf-8"))

    encoding, assumptions = (options.encoding, []) if options.encoding else detect_encoding(stream)
    open_text = partial(_open_text, stream, encoding)
    with open_text() as text:
        head = text.read(10_000)
    if _DOCUMENT.match(head):
        raise Refusal("is HTML, XML or one large JSON object: save it as CSV, xlsx or JSON Lines")
    if json := _JSON.match(head):
        raw_file = read_json(open_text, encoding, array=bool(json["array"]))
    else:
        raw_file = read_delimited(open_text, encoding, count_fields, options.separator)
    return replace(raw_file, assumptions=assumptions)
