"""Which columns fill which field: as --map says, and for the rest by their names."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from swipewatch.domain.cards import card_number
from swipewatch.domain.imports import REJECTION_COLUMNS
from swipewatch.domain.masking import mask_digits, mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.choices import vocabulary
from swipewatch.ingest.files.fields import CARD, Field, Form, squeeze
from swipewatch.ingest.files.tables import Recognise, unnamed
from swipewatch.ingest.sensitive import could_be_secret, is_secret, secrets_in

SECRET = "a CVV, PIN or track data is never stored"
# How a database or a spreadsheet writes a date whose time of day is in another column.
MIDNIGHT = r"[T ]+(?:00?:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$"

_CLOCK = r"^[0-9]{1,2}[:.][0-9]{2}(?:[:. ]|$|[apAP])"
_DATE_PARTS = ("year", "month", "day")
_SIDES = (
    ("debit", "credit"),
    ("paidout", "paidin"),
    ("moneyout", "moneyin"),
    ("withdrawal", "deposit"),
    ("withdrawals", "deposits"),
    ("soll", "haben"),
)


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

    def columns_of(self, *fields: str) -> list[str]:
        return [column for field in fields if field in self.sources for column in self.sources[field].columns]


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

    def free() -> pl.DataFrame:
        used = {column for source in sources.values() for column in source.columns}
        return pl.DataFrame(
            [cells for cells in sample if cells.name not in used and not _holds_secrets(cells)]
        )

    doubts = []
    for field in fields:
        found = [] if field in chosen else _candidates(field, free())
        if doubt := _doubt(field, found, sample):
            doubts.append(doubt)
        elif found:
            sources[field.name] = found[0]
        elif field.required and field.name not in sources:
            doubts.append(_missing(field, sample.columns))
    if doubts:
        raise Refusal("needs a hint: " + "; ".join(doubts))

    keeps_extra = any(field.name == "attributes" and chosen.get(field) != "" for field in fields)
    reasons = {
        cells.name: _why_dropped(cells) or (None if keeps_extra else "it fills no field") for cells in free()
    }
    dropped = {cells.name: SECRET for cells in sample if _holds_secrets(cells)}
    for column in sources["attributes"].columns if "attributes" in sources else ():
        dropped |= {f"{column}.{key}": SECRET for key in secret_keys(sample[column])}
    return Layout(
        {field.name: sources[field.name] for field in fields if field.name in sources},
        [column for column, reason in reasons.items() if not reason],
        dropped | {column: reason for column, reason in reasons.items() if reason},
    )


def _holds_secrets(cells: pl.Series) -> bool:
    """A column such as "pin_entered" is named as a secret is, and holds only the results of checks."""
    return is_secret(cells.name) and (
        not cells.count() or any(map(could_be_secret, cells.unique().to_list()))
    )


def secret_keys(cells: pl.Series) -> list[str]:
    """The keys, in cells that hold JSON, that name a CVV, a PIN or track data."""
    keys = cells.filter(cells.str.contains('":', literal=True)).str.extract_all(r'"[^"]{1,40}":').explode()
    return secrets_in(" ".join(keys.drop_nulls().unique().sort()))


def _doubt(field: Field, found: Sequence[Source], sample: pl.DataFrame) -> str | None:
    if len(found) > 1:
        names = " and ".join(f'"{source}"' for source in found)
        example = f"--map '{field.name}={found[0]}'"
        return f"the columns {names} could each be {field.name}: choose one, as in {example}"
    if (
        found
        and field.name in ("id", "account", "merchant")
        and _holds_cards(field, sample[found[0].columns[0]])
    ):
        return (
            f'the column "{found[0]}" seems to hold card numbers, which {field.name} would store whole: '
            f"give --map 'card={found[0]}', or --map '{field.name}={found[0]}' if they are not"
        )
    return None


def _holds_cards(field: Field, cells: pl.Series) -> bool:
    if field.name == "merchant" and cells.str.contains(r"\p{L}").any():
        return False  # A number within a merchant's name is masked.
    values = cells.drop_nulls().unique(maintain_order=True).head(50).to_list()
    return bool(values) and all(
        len(card_number(value) or "") in (15, 16) and mask_numbers(value) != value for value in values
    )


def _why_dropped(cells: pl.Series) -> str | None:
    if secret_keys(cells):
        return SECRET
    if CARD.rank(cells.name) is not None:
        return "it may hold card numbers"
    if cells.name in REJECTION_COLUMNS:
        return "it only says why the row was rejected"
    if cells.name == unnamed(1) and _is_index(cells):
        return "it has no name, and only numbers the rows"
    return None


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
    if not cells.count():
        return squeeze(cells.name) in ("time", "txtime")
    return not cells.str.contains(r"^[0-9]+\.[0-9]+\.").any()


def _lacks_clock(cells: pl.Series) -> bool:
    return not cells.str.replace(MIDNIGHT, "").str.contains(":").any()


def _could_hold(field: Field, cells: pl.Series) -> bool:
    """Words like "status" and "items" are used for other things too. Such a column becomes an attribute."""
    if field.form in (Form.LABEL, Form.STATUS) and not field.required:
        return _mostly(cells.str.to_lowercase().is_in(list(vocabulary(field.form, cells.name))))
    if field.form is Form.NUMBER:
        return _mostly(cells.str.contains(r"^\W?[0-9]"))
    if field.name == "bin":
        return _mostly(cells.str.contains("^[0-9]{6}"))
    return field.form is not Form.JSON or _mostly(cells.str.contains(r"^[\[{]"))


def _mostly(passed: pl.Series) -> bool:
    return 2 * passed.sum() >= passed.count()


def _missing(field: Field, columns: Sequence[str]) -> str:
    by_name = {squeeze(column).removesuffix("amount"): column for column in columns}
    for sides in _SIDES if field.form is Form.AMOUNT else ():
        if all(side in by_name for side in sides):
            example = f"--map 'amount={'-'.join(by_name[side] for side in sides)}'"
            return f"its amounts are in two columns. Say which is positive, as in {example}"
    return f"no column is known as {field.name}: give --map {field.name}=COLUMN. {_listed(columns)}"


def _listed(columns: Sequence[str]) -> str:
    return "The columns are: " + ", ".join(column[:40] for column in columns[:50])
