"""What becomes of the rows of each kind of file: first how they are checked, then how they are stored."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import repeat
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from swipewatch.db.connection.database import Connection
from swipewatch.db.write.added_ids import add_ids
from swipewatch.db.write.lock import Write
from swipewatch.domain.currencies import currency_code
from swipewatch.domain.enrichment import Account, Category, E, RecurringPayment
from swipewatch.domain.imports import EXPORT_COLUMNS, Import, ImportKind
from swipewatch.domain.masking import fingerprint_salt
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.rates import Rate
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import ItemInput, Label, Receipt, ReceiptState, TransactionInput
from swipewatch.ingest import enrichment, writer
from swipewatch.ingest.files.adjustments import Adjustments
from swipewatch.ingest.files.derived_ids import (
    PLACEHOLDER_ID,
    DerivedId,
    IdDeriver,
    OccurrenceCounter,
    purchase,
    rename,
)
from swipewatch.ingest.files.earlier_release import EarlierReleaseMatcher
from swipewatch.ingest.files.overlap import Overlap, Twin
from swipewatch.ingest.files.reader import FileReader, ParsedBatch
from swipewatch.ingest.revisions import find_open, not_found
from swipewatch.ingest.texts import read_id, read_note
from swipewatch.ingest.validate import Draft, Rejection, Validator
from swipewatch.ingest.verdicts import Histories
from swipewatch.settings import Settings

R = TypeVar("R")

_REPEATED = Problem("CONFLICT", "an earlier row of the file has this id, with other content", "id")


class Loader(Protocol[R]):
    def check(self, parsed: ParsedBatch) -> list[R | Rejection]:
        """Validates each readable row. This runs in a thread, while the batch before is being stored."""

    async def store(self, write: Write, rows: Sequence[R], import_id: int) -> list[Receipt]: ...


def loader_for(
    reader: FileReader,
    settings: Settings,
    earlier: Iterable[Import] = (),
    matchers: Sequence[EarlierReleaseMatcher] = (),
) -> Loader[Any]:
    """Rows that `earlier` imports stored under other ids, or that `matchers` find, count as duplicates."""
    secret = Secret(settings.secret_key)
    match reader.kind:
        case ImportKind.TRANSACTIONS:
            return Transactions(reader, secret, settings.currency, earlier, matchers)
        case ImportKind.LABELS:
            return Labels(reader.options.label_delay)
        case ImportKind.ACCOUNTS:
            return Entries(Account, enrichment.read_account, secret)
        case ImportKind.CATEGORIES:
            return Entries(Category, enrichment.read_category, secret)
        case ImportKind.ADJUSTMENTS:
            return Adjustments(secret, settings.limits)
        case ImportKind.RATES:
            return Rates(secret, settings.currency)
        case ImportKind.RECURRING:
            return Entries(
                RecurringPayment,
                partial(enrichment.read_payment, currency=settings.currency, salt=fingerprint_salt(secret)),
                secret,
            )


class Transactions:
    def __init__(
        self,
        reader: FileReader,
        secret: Secret,
        currency: str,
        earlier: Iterable[Import],
        matchers: Sequence[EarlierReleaseMatcher] = (),
    ) -> None:
        self._validate = Validator(secret, currency, reader.column_map.copied)
        self._derive_ids = None if "id" in reader.column_map.by_field else IdDeriver(secret)
        self.overlap = Overlap(secret, reader.column_map, earlier)
        self._matchers = matchers
        self._exported = EXPORT_COLUMNS.issubset(reader.raw_file.columns)
        self._delay = reader.options.label_delay

    def check(self, parsed: ParsedBatch) -> list[Draft | Rejection]:
        columns = (
            parsed.values.get(field) or repeat(PLACEHOLDER_ID if field == "id" else None)
            for field in TransactionInput.__struct_encode_fields__
        )
        sent = list(map(TransactionInput, *columns))
        rows = [
            self._with_items(sent[place]) if sent[place].items else self._validate(sent[place])
            for place in parsed.readable
        ]
        for row, place in (
            zip(rows, parsed.readable, strict=True) if "billingCurrency" in parsed.values else ()
        ):
            if isinstance(row, Draft):
                code = parsed.values["billingCurrency"][place] or ""
                row.billing_currency = currency_code(code) or code.upper()
        drafts = [row for row in rows if isinstance(row, Draft)]
        now = datetime.now(UTC)
        for draft in drafts:
            draft.exported = self._exported
            if (t := draft.transaction).label and not t.labelled_at:
                t.labelled_at = min(t.occurred_at + self._delay, now)
        if self._derive_ids:
            for draft, identity in zip(
                drafts, self._derive_ids(purchase(draft.transaction) for draft in drafts), strict=True
            ):
                rename(draft, identity)
        for each in self._matchers:
            each.note(
                parsed.batch,
                {
                    place: row
                    for place, row in zip(parsed.readable, rows, strict=True)
                    if isinstance(row, Draft)
                },
            )
        return rows

    async def misread_twins(
        self, connection: Connection, rows: Sequence[Draft], twins: list[Twin]
    ) -> list[Twin]:
        """The rows that release 0.1.0 stored under another reading, beyond the `twins` found already."""
        found: list[Twin] = []
        for each in self._matchers:
            found += await each.twins(connection, rows, twins + found)
        return found

    async def store(self, write: Write, rows: Sequence[Draft], import_id: int) -> list[Receipt]:
        twins = await self.overlap.twins(write.connection, rows)
        twins += await self.misread_twins(write.connection, rows, twins)
        for draft, stored, digest, _ in twins:
            if draft.transaction.id == stored.id:
                draft.digest = digest
        if self._derive_ids:
            for draft, stored, digest, _ in twins:
                rename(draft, DerivedId(stored.id, digest))
        elif twins:  # The file's ids must find these rows from now on.
            ids = [(twin.draft.transaction.id, twin.draft.digest, twin.stored) for twin in twins]
            await add_ids(write, import_id, ids)
        for draft in rows:
            draft.transaction.import_id = import_id
        return await writer.store(write, rows)

    def _with_items(self, sent: TransactionInput) -> Draft | Rejection:
        try:
            return self._validate(replace(sent, items=msgspec.convert(sent.items, list[ItemInput])))
        except msgspec.ValidationError:
            return Rejection(
                None,
                (Problem("INVALID", "items must be a list of objects with a name and an amount", "items"),),
            )


class Labelling(NamedTuple):
    id: str
    label: Label
    known_at: datetime | None
    note: str | None


class Labels:
    def __init__(self, delay: timedelta) -> None:
        self._delay = delay

    def check(self, parsed: ParsedBatch) -> list[Labelling | Rejection]:
        def make(id: str, label: Label, **read: Any) -> Labelling:
            return Labelling(id, label, read.get("knownAt"), read.get("note"))

        return [
            enrichment.checked(values, make, id=read_id, label=Label, knownAt=to_instant, note=read_note)
            for values in parsed.rows()
        ]

    async def store(self, write: Write, rows: Sequence[Labelling], import_id: int) -> list[Receipt]:
        found, _ = await find_open(write, [row.id for row in rows])
        histories = await Histories.load(write, found.values())
        receipts = []
        for id, label, known_at, note in rows:
            if id not in found:
                receipts.append(Receipt(id, ReceiptState.REJECTED, errors=(not_found(id, "id"),)))
                continue
            try:
                news = histories.import_label(found[id], label, known_at, note, import_id, self._delay)
            except Refusal as refusal:
                receipts.append(Receipt(id, ReceiptState.REJECTED, found[id], (refusal.problem,)))
            else:
                receipts.append(Receipt(id, ReceiptState.RECORDED if news else ReceiptState.DUPLICATE))
        await histories.save()
        return receipts


class Entries(Generic[E]):
    def __init__(
        self, kind: type[E], read: Callable[[enrichment.Values], E | Rejection], secret: Secret
    ) -> None:
        self._kind, self._read = kind, read
        self._derive_ids, self._ids = IdDeriver(secret), OccurrenceCounter()

    def check(self, parsed: ParsedBatch) -> list[E | Rejection]:
        rows = [self._read({"id": PLACEHOLDER_ID, **values}) for values in parsed.rows()]
        if "id" not in parsed.values:
            # The end date is no part of the id, so a later export that adds one updates the same payment.
            payments = {place: row for place, row in enumerate(rows) if isinstance(row, RecurringPayment)}
            identities = self._derive_ids(
                (p.account, p.merchant, p.start, p.amount, p.currency) for p in payments.values()
            )
            for (place, payment), identity in zip(payments.items(), identities, strict=True):
                rows[place] = replace(payment, id=identity.id)
        return rows

    async def store(self, write: Write, rows: Sequence[E], import_id: int) -> list[Receipt]:
        repeats = {
            place for place, before in enumerate(self._ids.add([hash(row.id) for row in rows])) if before
        }
        states = await enrichment.save(write, self._kind, rows, import_id, repeats)
        return [
            Receipt(row.id, state, errors=(_REPEATED,) if state is ReceiptState.REJECTED else ())
            for row, state in zip(rows, states, strict=True)
        ]


class Rates(Entries[Rate]):
    def __init__(self, secret: Secret, currency: str) -> None:
        def read(values: enrichment.Values) -> Rate | Rejection:
            return enrichment.read_rate({**values, "start": values["from"]}, currency)

        super().__init__(Rate, read, secret)
        self._currency = currency

    async def store(self, write: Write, rows: Sequence[Rate], import_id: int) -> list[Receipt]:
        if write.currency != self._currency:
            raise Refusal(
                f"the rates were read as rates into {self._currency}, but the store's currency is "
                f"{write.currency}: set SWIPEWATCH_CURRENCY={write.currency}"
            )
        return await super().store(write, rows, import_id)
