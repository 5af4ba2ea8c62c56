"""Times as people and programs write them. A style is one way to read a whole column."""

import calendar
import re
from datetime import UTC, datetime

import msgspec
import polars as pl

from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, LATEST, to_micros

ISO, DAY_FIRST, MONTH_FIRST, SERIAL = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "excel"

_CLOCK = (
    r"(?:(?:T|,? +|,? at )(?<hour>[0-9]{1,2})[:.h](?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2})(?:[.,](?<part>[0-9]+))?)?"
    r"(?:\s?(?<half>[ap])\.?m\.?)? ?(?<zone>z|utc|gmt)?"
    r"(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?)?"
)
_DAY, _MONTH, _YEAR = "(?<day>[0-9]{1,2})", "(?<month>[0-9]{1,2})", "(?<year>[0-9]{4}|[0-9]{2})"
_GAP, _NAME, _WEEKDAY = (
    r"(?:[-/. ]|\. )",
    r"(?<month>[a-z]{3,9})\.?",
    "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
)
_DATES = {
    ISO: f"(?<year>[0-9]{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}",
    DAY_FIRST: f"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
    MONTH_FIRST: f"{_MONTH}[-/. ]{_DAY}[-/. ]{_YEAR}",
    "%y-%m-%d": "(?<year>[0-9]{2})[-/](?<month>[0-9]{2})[-/](?<day>[0-9]{2})",
    "%d %b %Y": rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    "%b %d %Y": f"{_WEEKDAY}{_NAME}[-/ ]{_DAY}(?:st|nd|rd|th)?,?[-/ ]{_YEAR}",
}
_PATTERNS = {style: f"(?i)^{date}{_CLOCK}$" for style, date in _DATES.items()} | {
    "%Y%m%d": "^(?<year>19[7-9][0-9]|20[0-9]{2})(?<month>[0-9]{2})(?<day>[0-9]{2})"
    "(?:[T _]?(?<hour>[0-9]{2}):?(?<minute>[0-9]{2})?:?(?<second>[0-9]{2})?(?<zone>Z)?)?$"
}
_MONTH_NUMBERS = {
    calendar.month_name[number].lower()[:length]: str(number)
    for number in range(1, 13)
    for length in (3, 4, 9)
}
# The formats that programs write, with their offsets. Polars reads these several times faster.
_QUICK = {"%Y-%m-%d %H:%M:%S%.f": None, "%Y-%m-%dT%H:%M:%S%.f": None, "%Y-%m-%dT%H:%M:%S%.fZ": 0}
_EPOCHS = {
    "%s": ("[0-9]{9,10}", 6),
    "epoch-ms": ("[3-9][0-9]{11}|[0-9]{13}", 3),
    "epoch-us": ("[0-9]{16}", 0),
    "epoch-ns": ("[0-9]{19}", -3),
}
_NAMES_UTC = "(?i)(?:^|[^a-z])(?:z|utc|gmt)(?:$|[^a-z+-])"
_SERIAL_OF_1970 = 25_569
_LONGEST_ELAPSED = (LATEST - EARLIEST).total_seconds()

ELAPSED = "elapsed"  # Counted from --start, in --unit.
SECONDS_IN = {"milliseconds": 0.001, "seconds": 1, "minutes": 60, "hours": 3_600, "days": 86_400}

STYLES = (*_PATTERNS, *_EPOCHS, SERIAL)


def in_each_style(texts: pl.Series) -> dict[str, pl.Series]:
    """The column as each style reads it, with null for the values that don't fit that style."""
    if (quick := _quick(texts)) is not None:
        return {ISO: quick["clock"]}
    return {style: _read(texts, style)["clock"] for style in STYLES}


def read_times(texts: pl.Series, style: str, zones: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The instants, and which cells are null only because their zone skips or repeats their time of day.

    `style` is one of STYLES, or else strptime codes. `zones` has a zone for each text, or one for all: an
    IANA name, or a number of minutes ahead of UTC. An offset in the text itself takes precedence.
    """
    read = _quick(texts) if style == ISO else None
    clock, zone = pl.col("clock"), pl.lit(zones if len(zones) > 1 else zones[0], pl.String)
    offset = pl.coalesce("offset", zone.cast(pl.Int32, strict=False))
    stated = (clock - pl.duration(minutes=offset)).dt.replace_time_zone("UTC")
    local = (
        pl.when(zone == name).then(
            clock.dt.replace_time_zone(name, ambiguous="null", non_existent="null").dt.convert_time_zone(
                "UTC"
            )
        )
        for name in zones.unique()
        if name[0].isalpha()
    )
    instant = pl.coalesce(stated, *local).alias("instant")
    frame = (_read(texts, style) if read is None else read).with_columns(instant)
    return frame["instant"], frame["instant"].is_null() & frame["clock"].is_not_null()


def read_elapsed(texts: pl.Series, start: datetime, unit: str) -> pl.Series:
    """The instants that lie these numbers of units after `start`. Null for what is no such number."""
    seconds = texts.str.replace(",", ".").cast(pl.Float64, strict=False) * SECONDS_IN[unit]
    seconds = seconds.set(~(seconds.abs() < _LONGEST_ELAPSED).fill_null(False), None)
    microseconds = (seconds * 10**6).round().cast(pl.Int64) + to_micros(start)
    return microseconds.cast(pl.Datetime("us", "UTC"))


def are_absolute(texts: pl.Series) -> bool:
    """Whether every value has its own offset from UTC or counts from the epoch, and so needs no time zone."""
    return texts.str.contains(
        r"(?i)(?:z|utc|gmt|:[0-9.]+ ?[+-][0-9:]{2,5})$|^[0-9]{9,19}(?:\.[0-9]+)?$"
    ).all()


def as_dates(texts: pl.Series) -> list[pl.Series]:
    """The column as read in each written style, such as day first, that fits all of its values."""
    if not texts.count() or not texts.str.contains("[0-9][-/. ].*[0-9]|^[0-9]{8}$").all():
        return []
    clocks = (_from_parts(texts, style)["clock"] for style in _PATTERNS)
    return [clock for clock in clocks if clock.count() == texts.count()]


def _quick(texts: pl.Series) -> pl.DataFrame | None:
    if texts.str.contains("^[0-9]{4}-").all():
        for codes, offset in _QUICK.items():
            if texts.drop_nulls().head(1).str.to_datetime(codes, strict=False).count():
                clock = texts.str.to_datetime(codes, time_unit="us", strict=False, cache=False)
                if clock.count() == texts.count():
                    return pl.select(clock=clock.dt.replace_time_zone(None), offset=pl.lit(offset, pl.Int32))
    return None


def _read(texts: pl.Series, style: str) -> pl.DataFrame:
    """The time on the clock, and the offset from UTC in minutes where the text gives one."""
    if style in _PATTERNS:
        return _from_parts(texts, style)
    if style in _EPOCHS:
        digits, power = _EPOCHS[style]
        number = texts.str.extract(rf"^((?:{digits})(?:\.[0-9]+)?)$").cast(pl.Decimal(38, 9), strict=False)
        micros = (number * 10 ** (power + 3)).cast(pl.Int128) // 1000
        return pl.select(clock=micros.cast(pl.Int64).cast(pl.Datetime("us")), offset=0)
    if style == SERIAL:
        days = texts.str.extract("^([0-9]{5}(?:[.,][0-9]+)?)$").str.replace(",", ".").cast(pl.Float64)
        seconds = ((days - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
        return pl.select(
            clock=pl.when(seconds >= 0).then(seconds * 10**6).cast(pl.Datetime("us")),
            offset=pl.lit(None, pl.Int32),
        )
    return _from_codes(texts, style)


def _from_parts(texts: pl.Series, style: str) -> pl.DataFrame:
    if not texts.str.contains(_PATTERNS[style]).any():
        return pl.DataFrame(schema={"clock": pl.Datetime("us"), "offset": pl.Int32}).clear(len(texts))
    parts = texts.str.extract_groups(_PATTERNS[style]).struct.unnest()

    def text(name: str) -> pl.Expr:
        return pl.col(name).str.to_lowercase() if name in parts else pl.lit(None, pl.String)

    def number(name: str) -> pl.Expr:
        return text(name).cast(pl.Int32).fill_null(0)

    short = number("year") + pl.when(number("year") < 70).then(2000).otherwise(1900)
    year = pl.when(text("year").str.len_bytes() == 2).then(short).otherwise(number("year"))
    if style.startswith("%y"):  # Future years are ruled out, or 31/01/24 could also be in 2031.
        year = pl.when(year <= datetime.now(UTC).year).then(year)
    half = text("half").replace_strict({"a": 0, "p": 12}, default=None)
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .when(number("hour") <= 12)
        .then(number("hour") % 12 + half)
    )
    fraction = text("part").fill_null("0")
    written = pl.format(
        "{}-{}-{} {}:{}:{}.{}",
        year,
        text("month").replace(_MONTH_NUMBERS),
        text("day"),
        hour,
        number("minute"),
        number("second"),
        fraction,
    )
    ahead = (number("hours") * 60 + number("minutes")) * text("sign").replace_strict(
        {"+": 1, "-": -1}, default=None
    )
    clock = written.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return parts.select(
        clock=pl.when((number("hours") < 24) & (number("minutes") < 60)).then(clock),
        offset=pl.coalesce(ahead, pl.when(text("zone").is_not_null()).then(0)),
    )


def _from_codes(texts: pl.Series, codes: str) -> pl.DataFrame:
    try:
        clock = texts.str.to_datetime(codes.replace(".%f", "%.f"), time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise Refusal(f"can't be read with --date-format '{codes}': {str(error).splitlines()[0]}") from None
    # Polars converts to UTC where the codes read an offset, as %z, %:z and %+ do.
    is_utc = clock.dtype == pl.Datetime("us", "UTC")
    offset = pl.lit(0 if is_utc else None, pl.Int32)
    if not is_utc and re.search("(?i)z|utc|gmt", codes):  # Polars skips a zone's name, as %Z or as a literal.
        offset = pl.when(texts.str.contains(_NAMES_UTC)).then(pl.lit(0, pl.Int32))
    return pl.select(clock=clock.dt.replace_time_zone(None), offset=offset)


def style_for(codes: str) -> str:
    """The style for --date-format. Codes for a date alone get a style that also reads a time of day."""
    return (
        {"dmy": DAY_FIRST, "mdy": MONTH_FIRST}.get(re.sub("[-/.%]", "", codes).lower(), codes)
        if re.fullmatch(r"%[dm][-/.]%[dm][-/.]%[yY]", codes)
        else codes
    )


def to_datetimes(instants: pl.Series) -> list[datetime | None]:
    """Converts by way of text, which is several times faster than `to_list` and gives `datetime.UTC`."""
    storable = instants.set(~instants.dt.year().is_between(1, 9999).fill_null(True), None)
    texts = storable.dt.replace_time_zone(None).dt.to_string("iso:strict") + "Z"
    return msgspec.convert(texts.to_list(), list[datetime | None])
