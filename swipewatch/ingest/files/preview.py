"""What a user is told about a file, on the command line and in the console alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from pydantic.alias_generators import to_camel

from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.cards import KeptCard, display
from swipewatch.domain.imports import ImportKind
from swipewatch.domain.transaction import TransactionInput
from swipewatch.ingest.files.derived_ids import IDENTIFYING
from swipewatch.ingest.files.importing import ImportSummary, check
from swipewatch.ingest.files.loaders import Labelling, Loader
from swipewatch.ingest.files.reader import FileReader
from swipewatch.ingest.validate import Draft

_PREVIEWED = 5
_STYLE_NAMES = {"point": "decimal point", "comma": "decimal comma"}


class DryRun(NamedTuple):
    summary: ImportSummary  # It counts every readable row as recorded, since it can't tell the duplicates.
    first_rows: list[dict[str, Any]]  # As they would be stored, and so with no card number.


def dry_run(reader: FileReader, loader: Loader[Any], on_rows: Callable[[int], object] = int) -> DryRun:
    """Validates every row, and stores nothing."""
    summary, first_rows = ImportSummary(), list[dict[str, Any]]()
    derived_id = "id" not in reader.column_map.by_field
    for validated in check(reader, loader):
        shown = validated.rows[: _PREVIEWED - len(first_rows)]
        first_rows += (_previewed(row, derived_id=derived_id) for row in shown)
        summary.add([], validated.rejected, validated.skipped)
        summary.recorded += len(validated.rows)
        on_rows(len(validated.batch.lines))
    return DryRun(summary, first_rows)


def format_of(reader: FileReader) -> str:
    export = reader.column_map.export
    return reader.raw_file.format + (f", read as {export}" if export else "")


def style_of(reader: FileReader, field: str) -> str | None:
    """How the file writes this time or amount."""
    style = reader.scan.styles.get(field)
    return style and _STYLE_NAMES.get(style, style)


def id_sources(reader: FileReader) -> list[str]:
    """The fields from which each row's id is derived. There are none if the file has ids."""
    fields = reader.column_map.by_field
    sources = ["occurredAt", "start", "amount", *IDENTIFYING]
    if reader.kind is ImportKind.ADJUSTMENTS:
        sources = ["transactionId", "kind", "occurredAt", "amount", "reason"]
    return [] if "id" in fields else [name for name in sources if name in fields]


def consequences(summary: ImportSummary) -> list[str]:
    """What an import did beyond its counts."""
    counts = {
        "Adjustments that wait, since no stored transaction has their id": summary.waiting,
        "Stored transactions that now have a billing amount": summary.converted,
    }
    return [f"{what}: {count:,}" for what, count in counts.items() if count]


def may_hide_twins(reader: FileReader, summary: ImportSummary) -> bool:
    """Whether some of the duplicates may be other purchases that only look the same."""
    unnamed = reader.kind is ImportKind.TRANSACTIONS and "id" not in reader.column_map.by_field
    return unnamed and summary.duplicates > 0


def _previewed(row: object, *, derived_id: bool) -> dict[str, Any]:
    if isinstance(row, Draft):
        t = row.transaction
        values = msgspec.structs.asdict(t) | {
            "card": t.card and display(KeptCard(t.card, t.bin, t.last4, t.card_length))
        }
        values = {name: values[name] for name in TransactionInput.__struct_fields__}
    elif isinstance(row, Labelling):
        values = row._asdict()
    elif isinstance(row, tuple):
        values = {name: getattr(row[0], name) for name in AdjustmentInput.__struct_fields__}
    else:
        values = msgspec.to_builtins(row)
    hidden = {"words", "bin" if values.get("card") else "", "id" if derived_id else ""}
    return {
        to_camel(name): value for name, value in values.items() if value is not None and name not in hidden
    }
