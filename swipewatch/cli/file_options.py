"""What `import` and `replay` share: the options for reading a file, and the report on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from json import dumps
from typing import Annotated, Literal

from cyclopts import Parameter

from swipewatch.cli.output import tell
from swipewatch.domain.transaction import Label
from swipewatch.ingest.files.doubts import Argument
from swipewatch.ingest.files.importing import ImportSummary
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.preview import format_of, id_sources, style_of
from swipewatch.ingest.files.reader import FileReader


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class FileOptions:
    """How to read a file.

    Args:
        map: FIELD=COLUMN, once for each field. A+B joins columns with a space, A|B takes the first that is
            filled, amount=OUT-IN reads two columns, and an empty COLUMN leaves the field out.
        currency: For rows that name none. Default: the server's.
        date_format: strptime codes, such as '%d/%m/%Y'; or %s, epoch-ms or excel.
        time_zone: For times with no offset, such as Europe/Paris. Default: UTC.
        start: For times that are counted from some moment: that moment, such as 2024-03-01.
        unit: What such times count.
        decimal: The amounts' decimal mark.
        signs: Keep the amounts' signs as the file writes them, or flip those that would be stored.
        money_in: A word in the column of directions that means money in. It may be given several times.
        first_row: What the oldest row is, if its amount equals the running balance.
        status: WORD=APPROVED or WORD=DECLINED, once for each status that is not known.
        label: For rows that have none, as in a list of chargebacks.
        label_delay: How long after its transaction a label became known, where the file doesn't say.
        encoding: Such as utf-8 or cp1250. Default: told from the file.
        separator: One character, or "tab". Default: told from the file.
        sheet: The sheet of a workbook.
    """

    map: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    currency: str | None = None
    date_format: str | None = None
    time_zone: str | None = None
    start: str | None = None
    unit: Literal["milliseconds", "seconds", "minutes", "hours", "days"] | None = None
    decimal: Literal["point", "comma"] | None = None
    signs: Literal["keep", "flip"] | None = None
    money_in: Annotated[list[str], Parameter(show_default=False, allow_leading_hyphen=True)] = field(
        default_factory=list
    )
    first_row: Literal["balance", "transaction"] | None = None
    status: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    label: Label | None = None
    label_delay: str = "7d"
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def read(self, currency: str) -> Options:
        """`currency` is the server's."""
        arguments = [
            Argument(name.replace("_", "-"), text)
            for name, given in vars(self).items()
            for text in (given if isinstance(given, list) else [given])
            if text is not None
        ]
        return Options().with_arguments(arguments, currency)


def show_mapping(reader: FileReader) -> None:
    column_map = reader.column_map
    tell(f"{reader.name}: {format_of(reader)}")
    for name, mapped in column_map.by_field.items():
        style = style_of(reader, name)
        tell(f"  {name:<13} <- {mapped}" + (f" ({style})" if style else ""))
    if sources := id_sources(reader):
        tell(f"  {'id':<13} is derived from {', '.join(sources)}")
    if column_map.attribute_columns:
        tell(f"  {'attributes':<13} <- {', '.join(column_map.attribute_columns)}")
    for column, reason in reader.dropped.items():
        tell(f'  Dropped "{column}": {reason}.')
    for assumption in reader.assumptions:
        tell(f"  Assumed: {assumption}")


def show_unstored_rows(summary: ImportSummary) -> None:
    if summary.skipped:
        more = ", ..." if summary.skipped > len(summary.first_skipped) else ""
        tell(f"  Skipped as no transactions: line {', '.join(map(str, summary.first_skipped))}{more}")
    for row in summary.first_rejected:
        for problem in row.errors:
            tell(f"  line {row.line}, {problem.message}")
    if summary.rejected > len(summary.first_rejected):
        tell(f"  ... and {summary.rejected - len(summary.first_rejected):,} more")


def show_counts(counts: Mapping[str, int], *, json: bool, **more: object) -> None:
    """`more` is printed only with --json."""
    print(
        dumps({**counts, **more})
        if json
        else ", ".join(f"{count:,} {name}" for name, count in counts.items())
    )
