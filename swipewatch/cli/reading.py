"""What `import` and `replay` share: the options for reading a file, and how its reading is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from json import dumps
from typing import Annotated, Literal

from cyclopts import Parameter

from swipewatch.cli.output import tell
from swipewatch.cli.store import read_settings
from swipewatch.domain.calendar import zone_named
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import parse_duration
from swipewatch.domain.transaction import Label
from swipewatch.ingest.files.identity import IDENTIFYING
from swipewatch.ingest.files.importing import Summary
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.reading import Reading


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class ReadingOptions:
    """How to read a file.

    Args:
        map: FIELD=COLUMN, once for each field. A+B joins columns with a space, Debit-Credit subtracts, and an
            empty COLUMN leaves the field out.
        currency: For rows that name none. Default: the server's.
        date_format: strptime codes, such as '%d/%m/%Y'; or %s, epoch-ms or excel.
        time_zone: For times with no offset, such as Europe/Paris.
        decimal: The amounts' decimal mark.
        label: For rows that have none, as in a list of chargebacks.
        label_delay: How long after its transaction a label became known, where the file doesn't say.
        encoding: Such as utf-8 or cp1250. Default: told from the file.
        separator: One character, or "tab". Default: told from the file.
        sheet: The sheet of a workbook.
    """

    map: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    currency: str | None = None
    date_format: str | None = None
    time_zone: str = "UTC"
    decimal: Literal["point", "comma"] | None = None
    label: Label | None = None
    label_delay: str = "7d"
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def read(self) -> Options:
        option = "--map"
        try:
            columns = {name.strip(): column for name, _, column in (pair.partition("=") for pair in self.map)}
            if len(columns) < len(self.map) or not all("=" in pair for pair in self.map):
                raise Refusal("write FIELD=COLUMN, and each field once")
            option = "--currency"
            currency = self.currency and read_currency(self.currency, read_settings().currency)
            option = "--time-zone"
            zone_named(self.time_zone)
            option = "--label-delay"
            delay = parse_duration(self.label_delay)
            option = "--separator"
            separator = {"tab": "\t", "\\t": "\t"}.get(self.separator or "", self.separator)
            if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
                raise Refusal('give one character, or "tab"')
            option = "--encoding"
            "".encode(self.encoding or "utf-8")
        except (Refusal, LookupError) as error:
            raise Refusal(f"{option}: {error}") from None
        return Options(
            columns,
            currency,
            self.date_format,
            self.time_zone,
            self.decimal,
            self.label,
            delay,
            self.encoding,
            separator,
            self.sheet,
        )


def show_layout(reading: Reading) -> None:
    layout, styles = reading.layout, reading.survey.styles
    tell(f"{reading.name}: {reading.table.format}")
    for name, source in layout.sources.items():
        style = {"point": "decimal point", "comma": "decimal comma"}.get(
            styles.get(name, ""), styles.get(name)
        )
        tell(f"  {name:<11} <- {source}" + (f" ({style})" if style else ""))
    if "id" not in layout.sources:
        known_by = [
            name for name in ("occurredAt", "start", "amount", *IDENTIFYING) if name in layout.sources
        ]
        tell(f"  {'id':<11} is derived from {', '.join(known_by)}")
    if layout.extra:
        tell(f"  {'attributes':<11} <- {', '.join(layout.extra)}")
    for column, reason in layout.dropped.items():
        tell(f'  Dropped "{column}": {reason}.')


def show_leftovers(summary: Summary) -> None:
    if summary.skipped:
        more = ", ..." if summary.skipped > len(summary.first_skipped) else ""
        tell(f"  Skipped as totals or headers: line {', '.join(map(str, summary.first_skipped))}{more}")
    for row in summary.first_rejected:
        for problem in row.errors:
            tell(f"  line {row.line}, {problem.message}")
    if summary.rejected > len(summary.first_rejected):
        tell(f"  ... and {summary.rejected - len(summary.first_rejected):,} more")


def show_counts(counts: Mapping[str, int], *, json: bool, **more: object) -> None:
    """`more` is for JSON alone."""
    print(
        dumps({**counts, **more})
        if json
        else ", ".join(f"{count:,} {name}" for name, count in counts.items())
    )
