"""Which columns fill which field: as --map says, or a known export, or their headings and values."""

import difflib
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from swipewatch.domain.imports import EXPORT_COLUMNS, EXPORTED_LAST, REJECTION_COLUMNS
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.columns import by_heading, by_values
from swipewatch.ingest.files.columns.column_map import (
    CHANGING,
    UNUSED,
    ColumnMap,
    DirectionColumn,
    FieldColumns,
    RowFilter,
)
from swipewatch.ingest.files.columns.fields import CARD, Field
from swipewatch.ingest.files.columns.known_exports import Computed, KnownExport, find, recognise_export
from swipewatch.ingest.files.columns.matching import Matching
from swipewatch.ingest.files.doubts import InDoubt
from swipewatch.ingest.files.formats.raw_files import CountFields, unnamed
from swipewatch.ingest.files.headings import heading_key, mentions
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.sensitive import could_be_secret, is_secret, secrets_in

SECRET = "a CVV, PIN or track data is never stored"


def field_counter(fields: Sequence[Field], given: Mapping[str, str]) -> CountFields:
    named = {heading_key(part) for columns in given.values() for part in (columns, *columns.split("+"))} - {
        ""
    }

    def count_fields(columns: Iterable[str]) -> int:
        names = [name for name in columns if 0 < len(name) < 100]
        known = sum(
            any(field.rank(name) is not None for name in names)
            for field in fields
            if not (given.get(field.name) or field.auxiliary or field.once_attribute)
        )
        return known + bool(by_heading.amount_pairs(names)) + len(named.intersection(map(heading_key, names)))

    return count_fields


def map_columns(fields: Sequence[Field], options: Options, sample: pl.DataFrame) -> ColumnMap:
    """`sample` is the text of some rows: see `sample_of`."""
    secrets = [cells.name for cells in sample if _holds_secrets(cells)]
    matching = Matching({field.name: field for field in fields}, sample.drop(secrets), options)
    for name, text in options.columns.items():
        field = _field_named(name, fields)
        matching.decide(field.name, _given(field, text, sample.columns, secrets) if text else None)
    export, directions = None, list[DirectionColumn]()
    if "occurredAt" in matching.fields and matching.fields["occurredAt"].verbatim:
        _follow_own_names(matching)
    else:
        export, directions = _guess(matching)

    reasons = {cells.name: _why_dropped(cells, matching, export) for cells in matching.unused()}
    skip = export and export.skip and _located(export.skip, matching.sample.columns)
    return ColumnMap(
        {name: matching.by_field[name] for name in matching.fields if name in matching.by_field},
        [column for column, reason in reasons.items() if not reason],
        dict.fromkeys(secrets, SECRET) | {column: reason for column, reason in reasons.items() if reason},
        matching.assumptions,
        directions,
        export.name if export else None,
        export.date_format if export else None,
        RowFilter(skip, export.skip[0]) if export and export.skip and skip else None,
        frozenset(matching.copied),
    )


def secret_keys(cells: pl.Series) -> list[str]:
    """The keys, in cells that hold JSON, that name a CVV, a PIN or track data."""
    keys = cells.filter(cells.str.contains('":', literal=True)).str.extract_all(r'"[^"]{1,40}":').explode()
    return secrets_in(" ".join(keys.drop_nulls().unique().sort()))


def _holds_secrets(cells: pl.Series) -> bool:
    """A column such as "pin_entered" is named as a secret is, and holds only the results of checks."""
    return is_secret(cells.name) and (
        not cells.count() or any(map(could_be_secret, cells.unique().to_list()))
    )


def _follow_own_names(matching: Matching) -> None:
    """An export of ours names each column as its field."""
    for cells in matching.unused():
        if cells.name in matching.fields.keys() - matching.decided:
            matching.use(cells.name, cells.name)
    required = {name: field for name, field in matching.fields.items() if field.required}
    if missing := required.keys() - matching.by_field.keys():
        raise Refusal(f"needs a column for {min(missing)}: name one with --map")


def _guess(matching: Matching) -> tuple[KnownExport | None, list[DirectionColumn]]:
    """Matches the fields that are left. Returns the known export, and any columns of directions."""
    of_transactions = CARD.name in matching.fields
    export = recognise_export(matching.sample.columns) if of_transactions else None
    if export:
        _follow(export, matching)
    by_heading.match(matching)
    if matching.doubts:
        raise InDoubt(*matching.doubts)
    if "amount" in matching.by_field:
        by_values.match_currency(matching)
    directions = by_values.match(matching, known_export=bool(export)) if of_transactions else []
    if matching.doubts:
        raise InDoubt(*matching.doubts)
    return export, directions


def _follow(export: KnownExport, matching: Matching) -> None:
    columns = matching.sample.columns
    for name, entry in export.columns.items():
        if name in matching.decided:
            continue
        field = matching.fields[name]
        if entry == "":
            matching.decide(name, None)
        elif not isinstance(entry, str):
            if found := _located(entry, columns):
                matching.decide(name, FieldColumns(field, found, formula=entry[0]))
        else:
            operator = "-" if "-" in entry else "|"
            if found := tuple(filter(None, (find(heading, columns) for heading in entry.split(operator)))):
                matching.decide(name, FieldColumns(field, found, operator))


def _located(computed: Computed, columns: Sequence[str]) -> tuple[str, ...]:
    """The columns that a formula needs, or none if the file lacks one."""
    found = tuple(filter(None, (find(heading, columns) for heading in computed[1])))
    return found if len(found) == len(computed[1]) else ()


def _why_dropped(cells: pl.Series, matching: Matching, export: KnownExport | None) -> str | None:
    if secret_keys(cells):
        return SECRET
    if CARD.rank(cells.name) is not None and not by_heading.holds_money(cells):
        return "it may hold card numbers"
    if cells.name in REJECTION_COLUMNS:
        return "it only says why the row was rejected"
    if cells.name in EXPORTED_LAST and EXPORT_COLUMNS.issubset(matching.sample.columns):
        return UNUSED if cells.name == "billingCurrency" else CHANGING
    if cells.name == unnamed(1) and _is_index(cells):
        return "it has no name, and only numbers the rows"
    about_disputes = "disputedAt" in matching.by_field and mentions(cells.name, "^(?:dispute|chargeback)")
    if about_disputes or (export and export.changing and mentions(cells.name, export.changing)):
        return CHANGING
    left_out = "attributes" in matching.decided and "attributes" not in matching.by_field
    return UNUSED if left_out or "attributes" not in matching.fields else None


def _is_index(cells: pl.Series) -> bool:
    return cells.cast(pl.UInt32, strict=False).drop_nulls().n_unique() == len(cells)


def _field_named(name: str, fields: Sequence[Field]) -> Field:
    for field in fields:
        if heading_key(field.name) == heading_key(name):
            return field
    raise Refusal(
        f'has no field "{name}" to --map. The fields are: {", ".join(field.name for field in fields)}'
    )


def _given(field: Field, text: str, columns: Sequence[str], secrets: Sequence[str]) -> FieldColumns:
    def column_named(name: str) -> str | None:
        alike = [column for column in columns if heading_key(column) == heading_key(name)]
        return name.strip() if name.strip() in columns else alike[0] if len(alike) == 1 else None

    # A heading may itself hold a dash, so each dash is tried as the one between two columns.
    pairs = [("-", [text[:at], text[at + 1 :]]) for at, char in enumerate(text) if char == "-"]
    ways = [("+", text.split("+")), ("|", text.split("|")), *(pairs if field.name == "amount" else ())]
    operator, names = max(
        ways, key=lambda way: (all(map(column_named, way[1])), any(map(column_named, way[1])))
    )
    found = []
    for name in [text] if text in columns else names:
        if (column := column_named(name)) is None:
            close = difflib.get_close_matches(name, columns, 1)
            shown = ", ".join(column[:40] for column in columns[:50])
            hint = f'Did you mean "{close[0]}"?' if close else f"The columns are: {shown}"
            raise Refusal(f'has no column "{mask_digits(name)}" for --map {field.name}. {hint}')
        if column in secrets:
            raise Refusal(f'can\'t have "{column}" imported: {SECRET}')
        found.append(column)
    return FieldColumns(field, tuple(found), operator if len(found) > 1 else "+")
