"""Finds the rows of a file that release 0.1.0 stored under another reading of them.

That release ignored columns of directions, currencies and time zones, and chose some columns otherwise, so
its rows have other ids or other content than we would give them. Its imports recorded their columns, though.
So each row is read again from those columns, as it was then, and that reading is looked for in the store.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.imports import imported_alike, imported_near
from swipewatch.db.write.recording import find_digests
from swipewatch.domain.card_numbers import digits_of
from swipewatch.domain.cards import keep_card
from swipewatch.domain.imports import EXPORT_COLUMNS, FIRST_FORMAT, Import
from swipewatch.domain.masking import split_fingerprint
from swipewatch.domain.money import PLACES
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import normalise
from swipewatch.domain.transaction import ERASED, Transaction
from swipewatch.ingest.duplicates import with_corrected_cards
from swipewatch.ingest.files.columns.column_map import FieldColumns, is_nonzero
from swipewatch.ingest.files.columns.fields import TRANSACTION_FIELDS
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.overlap import Twin
from swipewatch.ingest.files.reader import FileReader
from swipewatch.ingest.files.values import amounts, times
from swipewatch.ingest.validate import Draft

_NAMING = ("id", "card", "account", "merchant")
# The time zone that an import was given is not recorded, so a few rows are looked for in every zone.
_PROBES, _WIDEST_OFFSET, _OFFSET_STEP = 8, timedelta(hours=14), timedelta(minutes=15)
_HOUR = timedelta(hours=1)


class _OldRow(NamedTuple):
    """A row as an earlier import may have read it. Its options are not recorded, so each has alternatives."""

    times: Sequence[datetime]  # Taking the zone for UTC.
    amounts: Sequence[Decimal]
    names: Mapping[str, str | None]  # By field.


class EarlierReleaseMatcher:
    """Compares one file with one import that release 0.1.0 made from the same columns."""

    def __init__(
        self, record: Import, by_field: Mapping[str, FieldColumns], reader: FileReader, secret: Secret
    ) -> None:
        assert record.earliest
        assert record.latest
        self.record, self._by_field, self._secret = record, by_field, secret
        self._span = (record.earliest - _WIDEST_OFFSET, record.latest + _WIDEST_OFFSET)
        self._date_format = reader.options.date_format
        self._read_otherwise = is_mapped_otherwise(record, reader) or not reader.raw_file.format.startswith(
            record.format
        )
        self._old: dict[int, _OldRow] = {}  # By the `id` of each draft that has yet to be compared.
        self._matched: set[int] = set()  # The `seq` of each stored row that a row of the file stands for.

    def may_overlap(self, reader: FileReader) -> bool:
        """Reads only the times, which spares the comparison for a file of another period."""
        batches = reader.raw_file.batches(self._by_field["occurredAt"].columns)
        return any(each.count() for batch in batches for each in self._times(batch))

    def note(self, batch: RawBatch, drafts: Mapping[int, Draft]) -> None:
        """Keeps the old reading of these rows for `twins`. `drafts` are by their place in the batch."""
        needed = {column for name in ("occurredAt", "amount") for column in self._by_field[name].columns}
        if not needed.issubset(batch.text.columns) or not (instants := self._times(batch)):
            return
        moments, written = list(map(times.to_datetimes, instants)), self._amounts(batch)
        names = {
            name: mapped.text(batch.text).str.replace(r"^(-?[0-9]+)\.0+$", "${1}").to_list()
            for name, mapped in self._by_field.items()
            if name in _NAMING and set(mapped.columns).issubset(batch.text.columns)
        }
        for place, draft in drafts.items():
            if found := [each[place] for each in moments if each[place]]:
                self._old[id(draft)] = _OldRow(
                    [time for time in found if time],
                    list(_decimals(each[place] for each in written)),
                    {name: texts[place] for name, texts in names.items()},
                )

    async def twins(
        self, connection: Connection, drafts: Sequence[Draft], found: Sequence[Twin]
    ) -> list[Twin]:
        """The drafts that would be stored a second time or be a conflict, beyond those `found` already."""
        rows = [(draft, old) for draft in drafts if (old := self._old.pop(id(draft), None))]
        if not rows:
            return []
        self._matched.update(twin.stored.seq for twin in found)
        taken = {id(twin.draft) for twin in found}
        digests = await find_digests(connection, [draft.transaction.id for draft, _ in rows])
        pending = [
            row
            for row in rows
            if id(row[0]) not in taken and digests.get(row[0].transaction.id) != row[0].digest
        ]
        if not pending:
            return []
        offsets = await self._offsets(connection, [old for _, old in (*_spread(rows), *_spread(pending))])
        wanted = [list(_keys(draft, old, offsets)) for draft, old in pending]
        like = [Transaction(occurred_at=time, amount=amount) for keys in wanted for time, amount in keys]
        stored = defaultdict(list)
        for t in with_corrected_cards(await imported_alike(connection, [self.record.id], like), drafts):
            stored[t.occurred_at, t.amount].append(t)

        pairs = []
        for (draft, old), keys in zip(pending, wanted, strict=True):
            candidates = (t for key in keys for t in stored[key] if t.seq not in self._matched)
            if twin := next((t for t in candidates if self._is_twin(draft, old, t, digests)), None):
                self._matched.add(twin.seq)
                pairs.append((draft, twin))
        digests = await find_digests(connection, [twin.id for _, twin in pairs])
        return [Twin(draft, twin, digests[twin.id], [self.record.id]) for draft, twin in pairs]

    def _times(self, batch: RawBatch) -> list[pl.Series]:
        """In each format that fits, with null for a time outside the import's period."""
        texts = self._by_field["occurredAt"].text(batch.text)
        styles = [
            *times.in_each_style(texts),
            *([times.style_for(self._date_format)] if self._date_format else []),
        ]
        instants = (times.read_times(texts, style, pl.Series(["UTC"]))[0] for style in styles)
        inside = (each.set(~each.is_between(*self._span).fill_null(False), None) for each in instants)
        return [each for each in inside if each.count()]

    def _amounts(self, batch: RawBatch) -> list[list[str | None]]:
        """With either decimal mark. Of two columns, the second was negated whatever its sign."""
        mapped = self._by_field["amount"]
        by_field = [mapped._replace(operator="-"), mapped] if len(mapped.columns) == 2 else [mapped]
        found = []
        for each in by_field:
            for plain in amounts.in_each_style(amounts.split_amounts(each.text(batch.text)).digits).values():
                negated = is_nonzero(batch.text[each.columns[-1]]) & (each.operator == "-")
                found.append(amounts.negated(plain, negated).to_list())
        return found

    async def _offsets(self, connection: Connection, probes: Sequence[_OldRow]) -> list[timedelta]:
        """What to add to a time to find its stored row: the commonest difference, and its summer time."""
        seen = Counter[timedelta]()
        for old in probes:
            for time in old.times:
                span = (time - _WIDEST_OFFSET, time + _WIDEST_OFFSET)
                near = await imported_near(connection, self.record.id, span, old.amounts)
                differences = {t.occurred_at - time for t in near if self._has_names(t, old)}
                seen.update(difference for difference in differences if not difference % _OFFSET_STEP)
        usual = max(seen, key=lambda offset: (seen[offset], -abs(offset)), default=timedelta())
        return [usual, *(other for other in (usual - _HOUR, usual + _HOUR) if usual or seen[other])]

    def _is_twin(self, draft: Draft, old: _OldRow, stored: Transaction, known: Mapping[str, int]) -> bool:
        sent = draft.transaction
        if not self._has_names(stored, old):
            return False
        if stored.id == sent.id:
            # A row that was read in the same way and still differs has changed, which is a plain conflict.
            core = ("occurred_at", "amount", "currency", "card")
            return self._read_otherwise or any(getattr(stored, name) != getattr(sent, name) for name in core)
        # Equal purchases have ids that differ only in a count, and are each a purchase of their own.
        repeated = "id" not in self._by_field and stored.id.rpartition("_")[0] == sent.id.rpartition("_")[0]
        return not repeated and stored.id not in known and sent.id not in known

    def _has_names(self, stored: Transaction, old: _OldRow) -> bool:
        for field, text in old.names.items():
            kept = getattr(stored, field)
            if kept is None or text is None:
                same = kept is text
            elif field == "card":
                same = kept == keep_card(text, self._secret).id or _is_part_of(stored, text)
            else:
                same = _same_but_for_encoding(kept, text)
            if not (same or (kept or "").startswith(ERASED)):
                return False
        return True


def earlier_release_matchers(
    reader: FileReader, earlier: Iterable[Import], secret: Secret
) -> list[EarlierReleaseMatcher]:
    """One for each import of release 0.1.0 that may have stored rows of this file."""
    if EXPORT_COLUMNS.issubset(reader.raw_file.columns):
        return []  # A store's own export has the rows as they are stored, under their own ids.
    found = []
    for record in earlier:
        by_field = old_columns(record, reader) if record.format_version == FIRST_FORMAT else {}
        if {"occurredAt", "amount"} <= by_field.keys():
            found.append(EarlierReleaseMatcher(record, by_field, reader, secret))
    return [each for each in found if each.may_overlap(reader)]


def old_columns(record: Import, reader: FileReader) -> dict[str, FieldColumns]:
    """The import's mapping, as far as this file has its columns. They may be in another encoding now."""
    fields, by_field = {field.name: field for field in TRANSACTION_FIELDS}, {}
    ascii_names = {_ascii(column): column for column in reversed(reader.raw_file.columns)}
    for mapped in record.mapping:
        found = [
            name if name in reader.raw_file.columns else ascii_names.get(_ascii(name))
            for name in mapped.columns
        ]
        if mapped.field in fields and all(found):
            by_field[mapped.field] = FieldColumns(fields[mapped.field], tuple(filter(None, found)))
    return by_field


def is_mapped_otherwise(record: Import, reader: FileReader) -> bool:
    by_field, copied = reader.column_map.by_field, reader.column_map.copied
    now = {
        name: list(mapped.columns)
        for name, mapped in by_field.items()
        if not (mapped.field.auxiliary or name in copied)
    }
    then = {mapped.field: mapped.columns for mapped in record.mapping}
    return then != now or record.dropped_columns != list(reader.column_map.dropped)


def _keys(draft: Draft, old: _OldRow, offsets: Sequence[timedelta]) -> Iterator[tuple[datetime, Decimal]]:
    moments = [*(time + offset for offset in offsets for time in old.times), draft.transaction.occurred_at]
    return ((time, amount) for time in dict.fromkeys(moments) for amount in old.amounts)


def _spread(rows: Sequence[tuple[Draft, _OldRow]]) -> Sequence[tuple[Draft, _OldRow]]:
    return rows[:: 1 + len(rows) // _PROBES]


def _decimals(texts: Iterable[str | None]) -> Iterator[Decimal]:
    for text in dict.fromkeys(filter(None, texts)):
        with suppress(ArithmeticError):
            yield Decimal(text).quantize(PLACES)


def _is_part_of(stored: Transaction, card: str) -> bool:
    """Whichever of the text's digits were taken for the card, those that were kept of it are among them."""
    return bool(stored.card_length and re.search(f"{stored.bin}.*{stored.last4}", digits_of(card)))


def _same_but_for_encoding(stored: str, text: str) -> bool:
    """Only what comes before an accent or a mask is the same in every encoding and every release."""
    stored, text = split_fingerprint(stored)[0], normalise(text)
    if (stored + text).isascii() and "*" not in stored:
        return stored.removesuffix(".0") == text
    first, second = (re.split(r"[^ -)+-~]", each, maxsplit=1)[0].rstrip() for each in (stored, text))
    return first.startswith(second) or second.startswith(first)


def _ascii(name: str) -> str:
    return name.encode("ascii", "ignore").decode()
