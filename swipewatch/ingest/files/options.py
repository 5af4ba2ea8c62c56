"""What a user can say about a file, where the file can't say it itself."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from swipewatch.domain.calendar import zone_named
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, LATEST, parse_duration
from swipewatch.domain.transaction import Label, Status
from swipewatch.ingest.files.doubts import Argument
from swipewatch.ingest.files.values.times import SECONDS_IN

EqualRows = Literal["same", "new"]


@dataclass(frozen=True, slots=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # --map: a field, and where to read it.
    currency: str | None = None
    date_format: str | None = None
    time_zone: str | None = None
    start: datetime | None = None  # With `unit`, for times that are counted from this moment.
    unit: str | None = None
    decimal: Literal["point", "comma"] | None = None
    signs: Literal["keep", "flip"] | None = None
    money_in: tuple[str, ...] = ()  # In lower case.
    first_row: Literal["balance", "transaction"] | None = None
    statuses: Mapping[str, Status] = field(default_factory=dict)  # By the word, in lower case.
    label: Label | None = None
    label_delay: timedelta = timedelta(days=7)
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def with_arguments(self, arguments: Sequence[Argument], currency: str) -> "Options":
        """Adds options as a user types them, or as a doubt offers them. `currency` is the server's."""
        options, mapped = (
            self,
            [each.value.partition("=")[0].strip() for each in arguments if each.option == "map"],
        )
        if len(set(mapped)) < len(mapped):
            raise Refusal("--map: give each field once")
        for option, text, *_ in arguments:
            try:
                options = replace(options, **options._changes(option, text, currency))
            except Refusal as refusal:
                raise Refusal(f"--{option}: {refusal}") from None
        if (options.start is None) != (options.unit is None):
            raise Refusal("--start and --unit go together, as in --start 2024-03-01 --unit seconds")
        if options.start and options.date_format:
            raise Refusal("--start and --date-format exclude each other: give one of them")
        return options

    def without_default(self, currency: str) -> "Options":
        """A row's digest covers a currency only if one was named. Naming the server's must not change it."""
        return replace(self, currency=None) if self.currency == currency else self

    def _changes(self, option: str, text: str, currency: str) -> dict[str, Any]:
        if not text.replace("\t", "").isprintable() and option != "separator":
            raise Refusal("holds a character that can't be printed")
        match option:
            case "map":
                name, equals, column = text.partition("=")
                if not equals:
                    raise Refusal("write FIELD=COLUMN")
                return {"columns": {**self.columns, name.strip(): column}}
            case "status":
                word, _, meaning = text.rpartition("=")
                if not word.strip() or meaning.strip().upper() not in Status.__members__:
                    raise Refusal("write WORD=APPROVED or WORD=DECLINED")
                return {"statuses": {**self.statuses, word.strip().lower(): Status(meaning.strip().upper())}}
            case "money-in":
                return {"money_in": (*self.money_in, text.strip().lower())}
            case "currency":
                return {"currency": read_currency(text.strip(), currency) if text else None}
        if option not in _PARSERS:
            raise Refusal("there is no such option")
        return {option.replace("-", "_"): _PARSERS[option](text)}


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise Refusal(f"give one of {', '.join(choices)}")
        return text.lower()

    return parse


def _start(text: str) -> datetime:
    try:
        start = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal("write a date or a time, such as 2024-03-01 or 2024-03-01T09:00:00Z") from None
    if not EARLIEST.year <= start.year < LATEST.year:
        raise Refusal(f"times run from {EARLIEST.year} to {LATEST.year - 1}")
    return start


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise Refusal('give one character, or "tab"')
    return separator


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise Refusal(f'"{text}" is not a known encoding, such as utf-8 or cp1250') from None
    return text


_PARSERS: Mapping[str, Callable[[str], object]] = {
    "date-format": str,
    "time-zone": zone_named,
    "start": _start,
    "unit": one_of(*SECONDS_IN),
    "decimal": one_of("point", "comma"),
    "signs": one_of("keep", "flip"),
    "first-row": one_of("balance", "transaction"),
    "label": lambda text: Label(one_of(*map(str.lower, Label))(text).upper()),
    "label-delay": parse_duration,
    "encoding": _encoding,
    "separator": _separator,
    "sheet": str,
}
OPTION_NAMES = ("map", "currency", "status", "money-in", *_PARSERS)
