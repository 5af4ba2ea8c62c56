"""The defaults that apply because neither the file nor an option says otherwise."""

import polars as pl

from swipewatch.domain.time import format_duration
from swipewatch.ingest.files import times
from swipewatch.ingest.files.doubts import Assumption, fill_in
from swipewatch.ingest.files.fields import Form
from swipewatch.ingest.files.findings import Survey
from swipewatch.ingest.files.headings import says_utc
from swipewatch.ingest.files.layout import Layout
from swipewatch.ingest.files.options import Options


def assumed_defaults(
    layout: Layout, survey: Survey, options: Options, sample: pl.DataFrame, currency: str
) -> list[Assumption]:
    """`sample` is the text of the first rows, and `currency` is the server's."""
    found, sources = [], layout.sources

    def filled(field: str) -> bool:
        return field in sources and not sources[field].text(sample).has_nulls()

    named = survey.currencies and all(survey.currencies.values())
    if "amount" in sources and not (options.currency or filled("currency") or named):
        statement = f"Amounts that name no currency are in {currency}."
        found.append(Assumption(statement, [fill_in("currency", "CODE", "for another")]))
    local = [
        source
        for source in sources.values()
        if source.field.form is Form.TIME
        and not (says_utc(source.columns[0]) or times.are_absolute(source.text(sample)))
    ]
    if local and not (options.time_zone or filled("timeZone") or (options.start and options.start.tzinfo)):
        statement = "Times that name no zone are in UTC."
        found.append(Assumption(statement, [fill_in("time-zone", "ZONE", "for another")]))
    labelled = "occurredAt" in sources and ("label" in sources or options.label)
    if labelled and not filled("labelledAt") and options.label_delay == Options().label_delay:
        statement = (
            f"A label with no date became known {format_duration(options.label_delay)} after its transaction."
        )
        found.append(Assumption(statement, [fill_in("label-delay", "DURATION", "for another delay")]))
    return found
