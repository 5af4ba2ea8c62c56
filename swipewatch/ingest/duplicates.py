"""A transaction whose id is already stored: whether it is the same, and any new status or label on it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from swipewatch.db.write import revisions
from swipewatch.db.write.acknowledgements import TRANSACTION, Repeated, acknowledge
from swipewatch.db.write.added_ids import hold_ids
from swipewatch.db.write.lock import Write
from swipewatch.domain.amounts import billing_amount
from swipewatch.domain.imports import EXPORT_COLUMNS, derived_stem
from swipewatch.domain.masking import split_fingerprint
from swipewatch.domain.transaction import LATE_FIELDS, Label, Status, Transaction
from swipewatch.ingest.sensitive import is_secret
from swipewatch.ingest.validate import CONTENT, LATER_CONTENT, Draft
from swipewatch.ingest.verdicts import Histories

_holder = attrgetter("card", "account", "merchant")
_label_of = attrgetter("label", "labelled_at", "label_dated")


def by_former_card(rows: Iterable[object]) -> dict[str, Transaction]:
    """The transactions whose cards release 0.1.0 knew by other ids, by those ids."""
    return {row.former_card: row.transaction for row in rows if isinstance(row, Draft) and row.former_card}


def with_corrected_cards(stored: list[Transaction], drafts: Iterable[Draft]) -> list[Transaction]:
    """The stored rows with the cards that they will have once the drafts are stored."""
    sent = by_former_card(drafts)
    return [replace(t, card=sent[t.card].card) if t.card in sent else t for t in stored]


def is_conflict(write: Write, draft: Draft, digest: int, stored: Transaction | None) -> bool:
    """Whether the id was recorded with other content, whose digest this is. If not, it is a duplicate."""
    return digest != draft.digest and not (stored and stored.seq > 0 and _restates(write, stored, draft))


def _restates(write: Write, stored: Transaction, draft: Draft) -> bool:
    """Whether a row has the stored content, although its digest differs from that of the first sending.

    That happens with a store's own export, which has defaults filled in and cards hashed. It also happens
    with a row stored by release 0.1.0, whose digest is of text that was masked and normalised differently.
    """
    sent, upgraded = draft.transaction, stored.seq <= write.upgraded_through
    if sent.import_id is None and not upgraded:
        return False
    # Format 1 had none of the later fields, and kept a file's column of one only as an attribute.
    ignored = set(LATER_CONTENT if upgraded and sent.import_id is not None else ())
    if stored.card_length or (sent.bin and (stored.bin or "").startswith(sent.bin)):
        ignored |= {"bin", "network"} if upgraded else {"bin"}
    if sent.billing_amount in (None, billing_amount(stored)):
        ignored.add("billing_amount")
    if sent.risk_score is None and stored.risk_score == stored.score:
        ignored.add("risk_score")
    if draft.exported:
        stored, sent = _without_export_columns(stored), _without_export_columns(sent)
        # An import reads a cell such as "N/A" as a missing value.
        ignored |= {field for field in CONTENT if getattr(sent, field) is None}
    pairs = [(getattr(stored, field), getattr(sent, field)) for field in CONTENT if field not in ignored]
    return all(old == new or (upgraded and alike(old, new)) for old, new in pairs)


def alike(old: Any, new: Any) -> bool:
    """Whether two values are equal, apart from masked digits and what release 0.1.0 dropped."""
    if isinstance(old, dict | None) and isinstance(new, dict):
        old, new = (sorted(_without_secrets(side or {}), key=lambda pair: pair[0]) for side in (old, new))
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(alike, old, new))
    if isinstance(old, str) and isinstance(new, str | int | float) and "*" in old:
        old, new = (
            split_fingerprint(old)[0],
            split_fingerprint(new if isinstance(new, str) else str(int(new)))[0],
        )
        return len(old) == len(new) and all(a == b or "*" in (a, b) for a, b in zip(old, new, strict=True))
    return bool(old == new)


async def take_news(write: Write, drafts: Sequence[tuple[Transaction, Draft]]) -> None:
    """Applies the statuses and labels on one sender's duplicates, given as (stored, re-sent) pairs."""
    repeats = [(stored, draft.transaction) for stored, draft in drafts]
    import_id = repeats[0][1].import_id
    if import_id is not None:
        _line_up_twins(repeats)
    statuses: dict[int, tuple[Transaction, Status]] = {}
    held: list[tuple[Repeated, int]] = []
    histories = await Histories.load(write, [stored for stored, sent in repeats if sent.label])
    for stored, draft in drafts:
        sent = draft.transaction
        if import_id is not None:
            histories.reimport(stored, sent, exported=draft.exported)
        elif sent.label:
            histories.resend(stored, sent.label, sent.labelled_at or write.now)
        if sent.status and not stored.status:
            statuses.setdefault(stored.seq, (stored, sent.status))
        if stored.import_id not in (None, import_id):
            held.append((TRANSACTION, stored.seq))
        if sent.status and (import_id is None or stored.import_id != import_id):
            held.append((sent.status, stored.seq))
    await revisions.change_statuses(write, list(statuses.values()), import_id)
    await histories.save()
    for field in LATE_FIELDS:
        given = [(stored, value) for stored, sent in repeats if (value := getattr(sent, field))]
        blank = {t.seq: (t, value) for t, value in reversed(given) if getattr(t, field) is None}
        held += [(field, t.seq) for t, value in given if getattr(t, field) == value]
        await revisions.change_field(write, field, list(blank.values()), import_id)
    await acknowledge(write, import_id, held)
    await hold_ids(write, import_id, [sent.id for stored, sent in repeats if sent.id != stored.id])


def _line_up_twins(repeats: Sequence[tuple[Transaction, Transaction]]) -> None:
    """Swaps labels between identical rows that a later export lists in another order.

    Such rows have no id, and differ only by position. So if one is stored as fraud and the file labels the
    other as fraud, the file means the same one.
    """
    differing = [
        (stored, sent)
        for stored, sent in repeats
        if sent.label is not stored.label and derived_stem(stored.id)
    ]
    lowered: dict[object, list[tuple[Transaction, Transaction]]] = defaultdict(list)
    for stored, sent in differing:
        if stored.label is Label.FRAUD:
            lowered[stored.occurred_at, stored.amount].append((stored, sent))
    for stored, sent in differing:
        others = lowered[stored.occurred_at, stored.amount] if sent.label is Label.FRAUD else []
        for place, (other, other_sent) in enumerate(others):
            if derived_stem(stored.id) == derived_stem(other.id) or _holder(sent) == _holder(other_sent):
                ours, theirs = _label_of(sent), _label_of(other_sent)
                sent.label, sent.labelled_at, sent.label_dated = theirs
                other_sent.label, other_sent.labelled_at, other_sent.label_dated = ours
                del others[place]
                break


def _without_export_columns(t: Transaction) -> Transaction:
    own = {name: value for name, value in (t.attributes or {}).items() if name not in EXPORT_COLUMNS}
    return replace(t, attributes=own or None)


def _without_secrets(attributes: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in attributes.items() if not is_secret(name)]
