"""The first pass over the times of a file: their format, and the zones that they are in."""

from collections import Counter
from datetime import UTC, datetime

import polars as pl

from swipewatch.ingest.files.columns.column_map import FieldColumns
from swipewatch.ingest.files.doubts import Answer, Argument, Assumption, Doubt, fill_in, give, map_to, quoted
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.headings import mentions
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.format_votes import FormatVotes
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.files.values import times, zones

_GIVEN = "given"  # Stands for the user's own format among the votes.
_DATE_HEADING = r"dat[aeou]|day|tag\b|fecha|дата|\bat$|\bon$"
_EARLIEST_SERIAL_YEAR = 1990
_MOST_ZONES = 1_000
_UTC = pl.Series(["UTC"])

_ELAPSED = Answer(
    (Argument("start", "", "DATE"), Argument("unit", "", "UNIT", tuple(times.SECONDS_IN))),
    "if they count seconds, minutes, hours or days from some moment",
)


class TimeCheck:
    """`usual` is the format of a known export, for dates that can be read in two ways."""

    def __init__(self, mapped: FieldColumns, options: Options, usual: str | None) -> None:
        self._mapped, self._options, self._usual = mapped, options, usual
        self._votes, self.columns = FormatVotes(), mapped.columns
        self._true_dates = False  # Some cells are a spreadsheet's own dates, not text.
        self._numbers = 0
        self._fractions = self._unlikely_years = False  # Of the values that could be Excel's serial dates.

    def add(self, batch: RawBatch) -> None:
        texts, votes = self._mapped.text(batch.text), self._votes
        if (given := self._as_given(texts)) is not None:
            if given.count() == texts.count():
                return votes.add(texts, batch.lines, {_GIVEN: given})
            votes.fits[_GIVEN] += given.count()
        by_style = times.in_each_style(texts)
        self._true_dates |= (by_style[times.ISO].is_not_null() & self._mapped.is_typed(batch)).any()
        if times.SERIAL in by_style:
            self._numbers += texts.str.replace(",", ".").cast(pl.Float64, strict=False).count()
            serials = by_style[times.SERIAL]
            self._fractions |= (serials != serials.dt.truncate("1d")).any()
            years = serials.dt.year().is_between(_EARLIEST_SERIAL_YEAR, datetime.now(UTC).year)
            self._unlikely_years |= 10 * (~years).sum() > years.count()
        return votes.add(texts, batch.lines, by_style)

    def settle(self, scan: ScanResult) -> None:
        if not self._votes.filled:
            return
        if isinstance(style := self._style(scan), Doubt):
            scan.doubts.append(style._replace(question=f'In the column "{self._mapped}", {style.question}'))
        else:
            scan.styles[self._mapped.field.name] = style

    def _as_given(self, texts: pl.Series) -> pl.Series | None:
        options = self._options
        if options.unit and self._mapped.field.name == "occurredAt":
            return times.read_elapsed(texts, datetime.now(UTC), options.unit)
        return (
            times.read_times(texts, times.style_for(options.date_format), _UTC)[0]
            if options.date_format
            else None
        )

    def _style(self, scan: ScanResult) -> str | Doubt:
        votes, codes, required = self._votes, self._options.date_format, self._mapped.field.required
        any_format = fill_in("date-format", "CODES", "with its strptime codes")
        if votes.fits[_GIVEN]:
            return times.style_for(codes) if codes else times.ELAPSED
        style = max(
            votes.fits.keys() - {_GIVEN},
            key=lambda style: (votes.fits[style], style == votes.leader()),
            default=None,
        )
        if _GIVEN in votes.fits and required and not (codes and style == times.ISO):
            option = f"--date-format '{codes}'" if codes else "--start and --unit"
            return Doubt(
                f"no value fits {option}. The first is {votes.first}. What is their format?", [any_format]
            )
        if required and 2 * self._numbers > votes.filled and self._may_be_elapsed(style):
            excel = [give("date-format", times.SERIAL, "if they are Excel's dates")] * (style == times.SERIAL)
            question = f"{votes.first} is a number, and no time in a known format. What do the numbers mean?"
            return Doubt(question, [_ELAPSED, *excel, any_format._replace(when="if they are dates")])
        if style is None:
            question = f"{votes.first} is not a time in a known format. What is its format?"
            return Doubt(question, [any_format]) if required else times.ISO
        if required and votes.mostly_unread(style):
            question = (
                f"only {votes.fits[style]:,} of {votes.filled:,} values are in one format. Which is right?"
            )
            return Doubt(question, [give("date-format", style, "to reject the others"), any_format])
        return self._unambiguous(style, scan)

    def _may_be_elapsed(self, style: str | None) -> bool:
        """Seconds since the start of a data set pass through the range of Excel's dates within a day."""
        if style is None or 10 * self._votes.fits[style] < 9 * self._numbers:
            return True
        dated = self._fractions or mentions(str(self._mapped), _DATE_HEADING)
        return style == times.SERIAL and (self._unlikely_years or not dated)

    def _unambiguous(self, style: str, scan: ScanResult) -> str | Doubt:
        votes = self._votes
        if doubt := votes.doubt():
            rival, example = doubt
            if self._usual not in (style, rival) or votes.fits[self._usual] < votes.fits[style]:
                question = (
                    f"{example} can be read in two ways, and no other value settles it. Which is right?"
                )
                return Doubt(question, [give("date-format", style), give("date-format", rival)])
            style = self._usual
            other = times.DAY_FIRST if style == times.MONTH_FIRST else times.MONTH_FIRST
            statement = f'The dates in "{self._mapped}" are read as {style}, as is usual for this export.'
            scan.assumptions.append(Assumption(statement, [give("date-format", other, "if they are not")]))
        written = [each for each in (times.DAY_FIRST, times.MONTH_FIRST) if votes.fits[each]]
        if self._true_dates and written:
            return Doubt(
                "some cells are dates and some are text, as when a spreadsheet has swapped days and months. "
                "If so, import the original file. If the dates are right, what is the text's format?",
                [give("date-format", each) for each in written],
            )
        return style


class ZoneCheck:
    def __init__(self, mapped: FieldColumns, options: Options) -> None:
        self._mapped, self._given, self.columns = mapped, options.time_zone, mapped.columns
        self._names = Counter[str]()

    def add(self, batch: RawBatch) -> None:
        if len(self._names) < _MOST_ZONES:
            self._names.update(
                self._mapped.text(batch.text).drop_nulls().unique(maintain_order=True).head(_MOST_ZONES)
            )

    def settle(self, scan: ScanResult) -> None:
        unclear = []
        for name in sorted(self._names.keys() - set(self.columns)):
            if len(found := zones.meanings(name, self._given, self._names)) == 1:
                scan.zones[name] = found[0]
            else:
                unclear.append(
                    f"{quoted(name)} is {'the name of several time zones' if found else 'no known time zone'}"
                )
        if unclear and self._given:
            statement = (
                f'In the column "{self._mapped}", {unclear[0]}, so such rows are read in {self._given}.'
            )
            scan.assumptions.append(Assumption(statement))
        elif unclear:
            scan.doubts.append(
                Doubt(
                    f'In the column "{self._mapped}", {unclear[0]}. Which zone is meant?',
                    [
                        fill_in("time-zone", "ZONE", "with a name such as Asia/Kolkata"),
                        map_to("timeZone", "", "for UTC"),
                    ],
                )
            )
