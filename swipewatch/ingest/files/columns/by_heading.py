"""Matches columns to fields by their headings, and asks where that leaves a required field unclear."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import polars as pl

from swipewatch.domain.addresses import as_range
from swipewatch.domain.cards import card_number
from swipewatch.domain.countries import country_code
from swipewatch.domain.fields import ValueType
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.columns.column_map import MIDNIGHT, FieldColumns, is_nonzero, present
from swipewatch.ingest.files.columns.fields import BILLING_CURRENCY, Field
from swipewatch.ingest.files.columns.matching import Matching, mostly
from swipewatch.ingest.files.doubts import Answer, Argument, Assumption, Doubt, listed, map_to
from swipewatch.ingest.files.headings import AMOUNT_WORD, heading_key, mentions, without_unit, words
from swipewatch.ingest.files.values import amounts, times, vocabulary
from swipewatch.ingest.files.values.vocabulary import Flow

_CLOCK = r"^[0-9]{1,2}[:.][0-9]{2}(?:[:. ]|$|[apAP])"
_DATE_PARTS = ("year", "month", "day")
_NOT_OF_THE_TRANSACTION = (
    r"birth|\bdob\b|expir|geburt|naissance|dispute|chargeback|refund|open|regist|sign ?up"
)
_MOST_ANSWERS = 4


def match(matching: Matching) -> None:
    """The currency is left for `by_values`, since it has to belong to the amount that is chosen here."""
    for name, field in matching.fields.items():
        if name in matching.decided or (name == "currency" and "amount" in matching.fields):
            found = []
        elif not (found := _candidates(field, matching)) and field.required:
            found = _guessed(field, matching)
        if found and field.once_attribute:
            matching.copy(name, found[0])
        elif doubt := _doubt(field, found, matching):
            matching.doubts.append(doubt)
        elif len(found) == 1:
            matching.decide(name, found[0])
        elif field.required and name not in matching.by_field:
            if any(times.as_dates(pl.Series([heading])) for heading in matching.sample.columns):
                raise Refusal("seems to have no header, since its first row holds a date: add a row of names")
            matching.doubts.append(_missing(field, matching))


def amount_pairs(headings: Iterable[str]) -> list[tuple[str, str]]:
    """Headings of money out and money in that go together, such as "Debit Amount" and "Credit Amount"."""
    sides: dict[str, dict[Flow, str]] = defaultdict(dict)
    for heading in headings:
        parts = words(without_unit(heading)).split()
        unit = heading.removeprefix(without_unit(heading))
        if flow := vocabulary.flow_of("".join(parts)):
            sides[unit][flow] = heading
        elif mentions(heading, AMOUNT_WORD):
            # The last word that names a direction counts, since "in" is also a preposition.
            for place, part in reversed(list(enumerate(parts))):
                if flow := vocabulary.flow_of(part):
                    sides[" ".join([*parts[:place], *parts[place + 1 :], unit])][flow] = heading
                    break
    return [(pair[Flow.OUT], pair[Flow.IN]) for pair in sides.values() if len(pair) == 2]


def holds_money(cells: pl.Series) -> bool:
    """Square's "Card" is the amount that was paid by card."""
    return bool(cells.count()) and cells.str.contains(r"^[-(]?(?:[$€£¥].{1,12}|[0-9,]{1,9}\.[0-9]{2})$").all()


def holds_numbers(cells: pl.Series) -> bool:
    filled = present(cells).drop_nulls().head(200)
    return 2 * amounts.approximate(filled).count() >= len(filled)


def _candidates(field: Field, matching: Matching) -> list[FieldColumns]:
    """The columns whose headings fit the field best."""
    unused = {cells.name: cells for cells in matching.unused()}
    ranks = {
        column: rank
        for column, cells in unused.items()
        if (rank := field.rank(column)) is not None and _could_hold(field, cells, matching)
    }
    if field.name == "occurredAt":
        return _times(field, ranks, unused)
    # "Gross" or "Original amount" beside "Debit" and "Credit" is not what the account was charged.
    if field.name == "amount" and min(ranks.values(), default=2) > 1:
        pairs = [pair for pair in amount_pairs(unused) if all(holds_numbers(unused[side]) for side in pair)]
        if pairs:
            return [FieldColumns(field, pair, "-") for pair in pairs]
    return [FieldColumns(field, (column,)) for column in _best(ranks)]


def _best(ranks: dict[str, int]) -> list[str]:
    return [column for column, rank in ranks.items() if rank == min(ranks.values())]


def _times(field: Field, ranks: dict[str, int], unused: dict[str, pl.Series]) -> list[FieldColumns]:
    """A date is joined with a column that holds its time of day, and a year with its month and day."""
    clock = [column for column in ranks if _is_clock(unused[column])][:1]
    ranks = {column: rank for column, rank in ranks.items() if column not in clock}
    parts = {heading_key(column): column for column in unused}
    if all(part in parts for part in _DATE_PARTS) and not ranks:
        return [FieldColumns(field, (*(parts[part] for part in _DATE_PARTS), *clock))]
    best = _best(ranks)
    best = [column for column in best if not any(_extends(unused[other], unused[column]) for other in best)]
    return [
        FieldColumns(field, (column, *(clock if _lacks_clock(unused[column]) else ()))) for column in best
    ]


def _is_clock(cells: pl.Series) -> bool:
    if not cells.count():
        return heading_key(cells.name) in ("time", "txtime")
    # 13.02.1992 begins as a time of day does.
    return mostly(cells.str.contains(_CLOCK)) and not cells.str.contains(r"^[0-9]+\.[0-9]+\.").any()


def _lacks_clock(cells: pl.Series) -> bool:
    return not cells.str.replace(MIDNIGHT, "").str.contains(":").any()


def _extends(longer: pl.Series, dates: pl.Series) -> bool:
    """Whether one column repeats the dates of another, and adds the time of day."""
    repeats = pl.select(pl.lit(longer).str.starts_with(pl.lit(dates))).to_series().all()
    return repeats and _lacks_clock(dates) and not _lacks_clock(longer)


def _could_hold(field: Field, cells: pl.Series, matching: Matching) -> bool:
    """Words like "status" and "items" are used for other things too. Such a column becomes an attribute."""
    if field.value_type is ValueType.LABEL and not field.required:
        return mostly(cells.str.to_lowercase().is_in(list(vocabulary.labels(cells.name))))
    if field.value_type is ValueType.STATUS:
        values = present(cells).drop_nulls()
        return not len(values) or bool(
            vocabulary.statuses(values.unique(), cells.name, matching.options.statuses)
        )
    if field.value_type is ValueType.NUMBER:
        return mostly(cells.str.contains(r"^\W?[0-9]"))
    if field.value_type is ValueType.CARD:
        return not holds_money(cells)
    match field.name:
        case "bin":
            return mostly(cells.str.contains("^[0-9]{6}"))
        case "last4":
            return "card" not in matching.decided and mostly(present(cells).str.contains("[0-9]$"))
        case "country":
            return _mostly_reads(cells, country_code)
        case "ip":
            return _mostly_reads(cells, as_range)
        case "email":
            return mostly(present(cells).str.contains("@"))
        case "billingAmount":
            # A bank's "Billing Amount" is in the account's currency, which need not be the store's.
            stated = any(BILLING_CURRENCY.rank(column) is not None for column in matching.sample.columns)
            return (stated or cells.name == field.name) and holds_numbers(cells)
        case "balance":
            return holds_numbers(cells)
    return field.value_type is not ValueType.JSON or mostly(cells.str.contains(r"^[\[{]"))


def _mostly_reads(cells: pl.Series, read: Callable[[str], str | None]) -> bool:
    return mostly(
        pl.Series(
            [read(cell) is not None for cell in present(cells).drop_nulls().head(200)], dtype=pl.Boolean
        )
    )


def _guessed(field: Field, matching: Matching) -> list[FieldColumns]:
    """Under unknown headings, the time is the one column of dates, and the amount a lone one of money out."""
    unused = {cells.name: cells for cells in matching.unused()}
    found = []
    if field.name == "occurredAt":
        dates = [
            column
            for column, cells in unused.items()
            if not mentions(column, _NOT_OF_THE_TRANSACTION)
            and 2 * cells.count() > len(cells)
            and times.as_dates(cells.head(200).filter(cells.head(200).str.contains("[0-9]")))
            and not times.as_dates(pl.Series([column]))
        ]
        clocks = [column for column in unused if field.rank(column) is not None]
        found = _times(field, dict.fromkeys([*clocks, *dates], 0), unused) if dates else []
    elif field.name == "amount":
        flows = {column: vocabulary.flow_of(without_unit(column)) for column in unused}
        sides = [column for column, flow in flows.items() if flow and holds_numbers(unused[column])]
        found = [
            FieldColumns(field, (column,))
            for column in sides
            if [flows[each] for each in sides] == [Flow.OUT]
        ]
    if len(found) == 1:
        statement = f'No heading is known as {field.name}, and only "{found[0]}" could hold it.'
        matching.assumptions.append(Assumption(statement, [_any_column(field, (), "for another")]))
    return found


def _doubt(field: Field, found: Sequence[FieldColumns], matching: Matching) -> Doubt | None:
    if len(found) > 1 and field.name != "balance":
        return Doubt(
            f"The columns {listed(found)} could each be {field.name}. Which is it?",
            [map_to(field.name, str(mapped)) for mapped in found],
        )
    if (
        found
        and field.name in ("id", "account", "merchant")
        and _holds_cards(field, found[0].text(matching.sample))
    ):
        return Doubt(
            f'The column "{found[0]}" seems to hold card numbers, which {field.name} would store whole. '
            "Does it?",
            [map_to("card", str(found[0]), "if so"), map_to(field.name, str(found[0]), "if not")],
        )
    return None


def _holds_cards(field: Field, cells: pl.Series) -> bool:
    if field.name == "merchant" and cells.str.contains(r"\p{L}").any():
        return False  # A number within a merchant's name is masked.
    values = cells.drop_nulls().unique(maintain_order=True).head(50).to_list()
    return bool(values) and all(
        len(card_number(value) or "") in (15, 16) and mask_numbers(value) != value for value in values
    )


def _missing(field: Field, matching: Matching) -> Doubt:
    headings, answers = matching.sample.columns, []
    if field.name == "amount":
        numeric = [
            cells for cells in matching.unused()[:50] if is_nonzero(cells).any() and holds_numbers(cells)
        ]
        answers += [map_to("amount", cells.name) for cells in numeric if mentions(cells.name, AMOUNT_WORD)]
        answers += [
            map_to("amount", f"{out.name}-{into.name}", f'if "{out.name}" is money out')
            for pair in combinations(numeric, 2)
            if (is_nonzero(pair[0]) != is_nonzero(pair[1])).all()
            for out, into in (pair, pair[::-1])
        ]
    question = f"No column is known as {field.name}. Which is it?"
    return Doubt(question, [*answers[:_MOST_ANSWERS], _any_column(field, headings)])


def _any_column(field: Field, columns: Sequence[str], when: str = "") -> Answer:
    return Answer((Argument("map", f"{field.name}=", "COLUMN", columns),), when)
