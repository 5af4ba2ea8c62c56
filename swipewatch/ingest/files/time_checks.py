"""The first pass over the times of a file: their format, and the zones that they are in."""

from collections import Counter
from datetime import UTC, datetime

import polars as pl

from swipewatch.ingest.files import times, zones
from swipewatch.ingest.files.cells import typed_in
from swipewatch.ingest.files.doubts import Answer, Argument, Assumption, Doubt, fill_in, give, map_to
from swipewatch.ingest.files.findings import Survey
from swipewatch.ingest.files.headings import mentions
from swipewatch.ingest.files.layout import Source
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.polls import Poll, quoted
from swipewatch.ingest.files.tables import Batch

_GIVEN = "given"  # Stands for the user's own format in the poll.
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

    def __init__(self, source: Source, options: Options, usual: str | None) -> None:
        self._source, self._options, self._usual = source, options, usual
        self._poll, self.columns = Poll(), source.columns
        self._true_dates = False  # Some cells are a spreadsheet's own dates, not text.
        self._numbers = 0
        self._fractions = self._unlikely_years = False  # Of the values that could be Excel's serial dates.

    def add(self, batch: Batch) -> None:
        texts, poll = self._source.text(batch.text), self._poll
        if (given := self._as_given(texts)) is not None:
            if given.count() == texts.count():
                return poll.add(texts, batch.lines, {_GIVEN: given})
            poll.fits[_GIVEN] += given.count()
        readings = times.readings(texts)
        self._true_dates |= (readings[times.ISO].is_not_null() & typed_in(self._source, batch)).any()
        if times.SERIAL in readings:
            self._numbers += texts.str.replace(",", ".").cast(pl.Float64, strict=False).count()
            serials = readings[times.SERIAL]
            self._fractions |= (serials != serials.dt.truncate("1d")).any()
            years = serials.dt.year().is_between(_EARLIEST_SERIAL_YEAR, datetime.now(UTC).year)
            self._unlikely_years |= 10 * (~years).sum() > years.count()
        return poll.add(texts, batch.lines, readings)

    def settle(self, survey: Survey) -> None:
        if not self._poll.filled:
            return
        if isinstance(style := self._style(survey), Doubt):
            survey.doubts.append(style._replace(question=f'In the column "{self._source}", {style.question}'))
        else:
            survey.styles[self._source.field.name] = style

    def _as_given(self, texts: pl.Series) -> pl.Series | None:
        options = self._options
        if options.unit and self._source.field.name == "occurredAt":
            return times.read_elapsed(texts, datetime.now(UTC), options.unit)
        return (
            times.read_times(texts, times.style_for(options.date_format), _UTC)[0]
            if options.date_format
            else None
        )

    def _style(self, survey: Survey) -> str | Doubt:
        poll, codes, required = self._poll, self._options.date_format, self._source.field.required
        any_format = fill_in("date-format", "CODES", "with its strptime codes")
        if poll.fits[_GIVEN]:
            return times.style_for(codes) if codes else times.ELAPSED
        style = max(
            poll.fits.keys() - {_GIVEN},
            key=lambda style: (poll.fits[style], style == poll.leader()),
            default=None,
        )
        if _GIVEN in poll.fits and required and not (codes and style == times.ISO):
            option = f"--date-format '{codes}'" if codes else "--start and --unit"
            return Doubt(
                f"no value fits {option}. The first is {poll.first}. What is their format?", [any_format]
            )
        if required and 2 * self._numbers > poll.filled and self._may_be_elapsed(style):
            excel = [give("date-format", times.SERIAL, "if they are Excel's dates")] * (style == times.SERIAL)
            question = f"{poll.first} is a number, and no time in a known format. What do the numbers mean?"
            return Doubt(question, [_ELAPSED, *excel, any_format._replace(when="if they are dates")])
        if style is None:
            question = f"{poll.first} is not a time in a known format. What is its format?"
            return Doubt(question, [any_format]) if required else times.ISO
        if required and poll.mostly_unread(style):
            question = (
                f"only {poll.fits[style]:,} of {poll.filled:,} values are in one format. Which is right?"
            )
            return Doubt(question, [give("date-format", style, "to reject the others"), any_format])
        return self._unambiguous(style, survey)

    def _may_be_elapsed(self, style: str | None) -> bool:
        """Seconds since the start of a data set pass through the range of Excel's dates within a day."""
        if style is None or 10 * self._poll.fits[style] < 9 * self._numbers:
            return True
        dated = self._fractions or mentions(str(self._source), _DATE_HEADING)
        return style == times.SERIAL and (self._unlikely_years or not dated)

    def _unambiguous(self, style: str, survey: Survey) -> str | Doubt:
        poll = self._poll
        if doubt := poll.doubt():
            rival, example = doubt
            if self._usual not in (style, rival) or poll.fits[self._usual] < poll.fits[style]:
                question = (
                    f"{example} can be read in two ways, and no other value settles it. Which is right?"
                )
                return Doubt(question, [give("date-format", style), give("date-format", rival)])
            style = self._usual
            other = times.DAY_FIRST if style == times.MONTH_FIRST else times.MONTH_FIRST
            statement = f'The dates in "{self._source}" are read as {style}, as is usual for this export.'
            survey.assumptions.append(Assumption(statement, [give("date-format", other, "if they are not")]))
        written = [each for each in (times.DAY_FIRST, times.MONTH_FIRST) if poll.fits[each]]
        if self._true_dates and written:
            return Doubt(
                "some cells are dates and some are text, as when a spreadsheet has swapped days and months. "
                "If so, import the original file. If the dates are right, what is the text's format?",
                [give("date-format", each) for each in written],
            )
        return style


class ZoneCheck:
    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._given, self.columns = source, options.time_zone, source.columns
        self._names = Counter[str]()

    def add(self, batch: Batch) -> None:
        if len(self._names) < _MOST_ZONES:
            self._names.update(
                self._source.text(batch.text).drop_nulls().unique(maintain_order=True).head(_MOST_ZONES)
            )

    def settle(self, survey: Survey) -> None:
        unclear = []
        for name in sorted(self._names.keys() - set(self.columns)):
            if len(found := zones.meanings(name, self._given, self._names)) == 1:
                survey.zones[name] = found[0]
            else:
                unclear.append(
                    f"{quoted(name)} is {'the name of several time zones' if found else 'no known time zone'}"
                )
        if unclear and self._given:
            statement = (
                f'In the column "{self._source}", {unclear[0]}, so such rows are read in {self._given}.'
            )
            survey.assumptions.append(Assumption(statement))
        elif unclear:
            survey.doubts.append(
                Doubt(
                    f'In the column "{self._source}", {unclear[0]}. Which zone is meant?',
                    [
                        fill_in("time-zone", "ZONE", "with a name such as Asia/Kolkata"),
                        map_to("timeZone", "", "for UTC"),
                    ],
                )
            )
