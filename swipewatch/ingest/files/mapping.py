"""Which columns fill which field: as --map says, and for the rest by their names."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from swipewatch.domain.cards import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.choices import vocabulary
from swipewatch.ingest.files.fields import CARD, Field, Form, is_secret, squeeze
from swipewatch.ingest.files.tables import Recognise, unnamed

SECRET = "a CVV, PIN or track data is never stored"
REJECTION_PREFIX = "rejected_"  # Begins the columns that an export of rejected rows adds.

_CLOCK = r"^[0-9]{1,2}[:.][0-9]{2}(?:[:. ]|$|[apAP])"
_DATE_PARTS = ("year", "month", "day")


class Source(NamedTuple):
    field: Field
    columns: tuple[str, ...]
    subtracts: bool = False  # Debit-Credit, where the default is to join the columns with a space.

    def __str__(self) -> str:
        return ("-" if self.subtracts else "+").join(self.columns)


@dataclass(frozen=True, slots=True)
class Layout:
    sources: Mapping[str, Source]  # By field.
    extra: Sequence[str]  # The columns that go into `attributes`.
    dropped: Mapping[str, str]  # The columns that go nowhere, and why.

    def columns_of(self, field: str) -> tuple[str, ...]:
        return self.sources[field].columns if field in self.sources else ()


def recogniser(fields: Sequence[Field], given: Mapping[str, str]) -> Recognise:
    named = {squeeze(part) for columns in given.values() for part in (columns, *columns.split("+"))} - {""}

    def recognise(columns: Iterable[str]) -> int:
        names = [name for name in columns if 0 < len(name) < 100]
        known = sum(
            any(field.rank(name) is not None for name in names)
            for field in fields
            if not given.get(field.name)
        )
        return known + len(named.intersection(map(squeeze, names)))

    return recognise


def lay_out(fields: Sequence[Field], given: Mapping[str, str], sample: pl.DataFrame) -> Layout:
    """`sample` is the text of the first rows."""
    chosen = {_field_named(name, fields): columns for name, columns in given.items()}
    sources = {field.name: _given(field, text, sample.columns) for field, text in chosen.items() if text}
    dropped = dict.fromkeys(filter(is_secret, sample.columns), SECRET)

    def free() -> list[str]:
        used = {column for source in sources.values() for column in source.columns}
        return [column for column in sample.columns if column not in used and column not in dropped]

    doubts = []
    for field in fields:
        found = [] if field in chosen else _candidates(field, sample.select(pl.selectors.by_name(free())))
        if len(found) == 1:
            sources[field.name] = found[0]
        elif found:
            names = " and ".join(f'"{source}"' for source in found)
            doubts.append(
                f"the columns {names} could each be {field.name}: choose one, as in --map '{field.name}={found[0]}'"
            )
        elif field.required and field.name not in sources:
            doubts.append(_missing(field, sample.columns))
    if doubts:
        raise Refusal("needs a hint: " + "; ".join(doubts))

    keeps_extra = any(field.name == "attributes" and chosen.get(field) != "" for field in fields)
    for column in free():
        if CARD.rank(column) is not None:
            dropped[column] = "it may hold card numbers"
        elif column.removeprefix(REJECTION_PREFIX) in {"source", "line", "reason", "text"} - {column}:
            dropped[column] = "it only says why the row was rejected"
        elif column == unnamed(1) and _is_index(sample[column]):
            dropped[column] = "it has no name, and only numbers the rows"
        elif not keeps_extra:
            dropped[column] = "it fills no field"
    return Layout(
        {field.name: sources[field.name] for field in fields if field.name in sources}, free(), dropped
    )


def _is_index(cells: pl.Series) -> bool:
    return cells.cast(pl.UInt32, strict=False).drop_nulls().n_unique() == len(cells)


def _field_named(name: str, fields: Sequence[Field]) -> Field:
    for field in fields:
        if squeeze(field.name) == squeeze(name):
            return field
    raise Refusal(
        f'has no field "{name}" to --map. The fields are: {", ".join(field.name for field in fields)}'
    )


def _given(field: Field, text: str, columns: Sequence[str]) -> Source:
    def find(name: str) -> str | None:
        alike = [column for column in columns if squeeze(column) == squeeze(name)]
        return name.strip() if name.strip() in columns else alike[0] if len(alike) == 1 else None

    parts = text.split("+")
    subtracts = field.form is Form.AMOUNT and text.count("-") == 1 and not all(map(find, parts))
    names = [text] if text in columns else text.split("-") if subtracts else parts
    found = []
    for name in names:
        if (column := find(name)) is None:
            close = difflib.get_close_matches(name, columns, 1)
            hint = f'Did you mean "{close[0]}"?' if close else _listed(columns)
            raise Refusal(f'has no column "{mask_digits(name)}" for --map {field.name}. {hint}')
        if is_secret(column):
            raise Refusal(f'can\'t have "{column}" imported: {SECRET}')
        found.append(column)
    return Source(field, tuple(found), subtracts and len(found) == 2)


def _candidates(field: Field, sample: pl.DataFrame) -> list[Source]:
    ranks = {column: rank for column in sample.columns if (rank := field.rank(column)) is not None}
    ranks = {column: rank for column, rank in ranks.items() if _could_hold(field, sample[column])}
    clock: list[str] = []
    if field.name == "occurredAt":
        clock = [
            column
            for column in ranks
            if _mostly(sample[column].str.contains(_CLOCK)) and _is_clock(sample[column])
        ][:1]
        ranks = {column: rank for column, rank in ranks.items() if column not in clock}
        parts = {squeeze(column): column for column in sample.columns}
        if not ranks and all(part in parts for part in _DATE_PARTS):
            return [Source(field, (*(parts[part] for part in _DATE_PARTS), *clock))]
    best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    return [Source(field, (column, *(clock if _lacks_clock(sample[column]) else ()))) for column in best]


def _is_clock(cells: pl.Series) -> bool:
    """13.02.1992 begins as a time of day does."""
    return cells.count() > 0 and not cells.str.contains(r"^[0-9]+\.[0-9]+\.").any()


def _lacks_clock(cells: pl.Series) -> bool:
    return not cells.str.contains(":").any()


def _could_hold(field: Field, cells: pl.Series) -> bool:
    """Words like "status" and "items" are used for other things too. Such a column becomes an attribute."""
    if field.form in (Form.LABEL, Form.STATUS) and not field.required:
        return _mostly(cells.str.to_lowercase().is_in(list(vocabulary(field.form, cells.name))))
    return field.form is not Form.JSON or _mostly(cells.str.contains(r"^[\[{]"))


def _mostly(passed: pl.Series) -> bool:
    return 2 * passed.sum() >= passed.count()


def _missing(field: Field, columns: Sequence[str]) -> str:
    by_name = {squeeze(column).removesuffix("amount"): column for column in columns}
    if field.form is Form.AMOUNT and {"debit", "credit"} <= by_name.keys():
        debit, credit = by_name["debit"], by_name["credit"]
        return f"its amounts are in two columns. Say which is positive, as in --map 'amount={debit}-{credit}'"
    return f"no column is known to be {field.name}, so name it with --map {field.name}=COLUMN. {_listed(columns)}"


def _listed(columns: Sequence[str]) -> str:
    return "The columns are: " + ", ".join(column[:40] for column in columns[:50])
