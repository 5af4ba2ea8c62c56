"""Adds verdicts to transactions' histories, and keeps their labels and alerts in step."""

from collections.abc import Collection
from datetime import datetime, timedelta

from swipewatch.db import alerts, revisions, verdicts
from swipewatch.db.writing import Write
from swipewatch.domain.rules import FLAGGED
from swipewatch.domain.transaction import Label, Transaction
from swipewatch.domain.verdicts import (
    Verdict,
    current_label,
    first_verdict,
    import_author,
    rank,
    review_of,
    standing,
    version_of,
)


class Histories:
    """The verdicts of some transactions, as one write changes them. Nothing is stored until `save`.

    Each way of giving a verdict says whether it was news. What is merely sent again is not added twice.
    """

    def __init__(self, write: Write, stored: dict[int, list[Verdict]]) -> None:
        self._write = write
        self._histories = stored
        self._added: list[tuple[Transaction, Verdict]] = []
        self._changed: dict[int, Transaction] = {}

    @classmethod
    async def load(cls, write: Write, transactions: Collection[Transaction]) -> "Histories":
        seqs = {t.seq for t in transactions}
        return cls(write, await verdicts.histories(write.connection, seqs) if seqs else {})

    def of(self, t: Transaction) -> list[Verdict]:
        return self._histories[t.seq] if t.seq in self._histories else first_verdict(t)

    def version(self, t: Transaction) -> int:
        return version_of(t, self.of(t))

    def label(
        self, t: Transaction, label: Label | None, known_at: datetime | None, author: str, note: str | None
    ) -> bool:
        """A verdict through the API. With no label, it takes the label back."""
        last = self.of(t)[-1] if self.of(t) else None
        repeated = last and (last.label, last.author) == (label, author) and note in (None, last.note)
        if last and repeated and label and label is t.label and known_at in (None, last.known_at):
            return False
        return self._add(t, self._verdict(label, known_at or self._write.now, author=author, note=note))

    def note(self, t: Transaction, author: str, note: str) -> bool:
        last = self.of(t)[-1] if self.of(t) else None
        if last and (last.author, last.note) == (author, note):
            return False
        return self._add(t, Verdict(None, self._write.now, None, self._write.now, author, note))

    def resend(self, t: Transaction, label: Label, known_at: datetime) -> bool:
        """A live sender's repeat fills in a label only if the transaction has never had one."""
        return not standing(self.of(t)) and self._add(t, self._verdict(label, known_at))

    def reimport(self, t: Transaction, sent: Transaction) -> bool:
        """The label of a row in a file of transactions, which is stored already.

        If the file doesn't say when it became known, it may fill a blank or raise an imported LEGITIMATE to
        FRAUD, and nothing else.
        """
        if sent.label is None or sent.labelled_at is None:
            return False
        if sent.label_dated:
            return self._import_dated(t, sent.label, sent.labelled_at, None, sent.import_id)
        if not (before := standing(self.of(t))):
            return self._import_first(t, sent.label, sent.labelled_at, None, sent.import_id)
        imported = all(each.label is Label.LEGITIMATE and each.import_id for each in before)
        if imported and sent.label is Label.FRAUD and Label.FRAUD not in (each.label for each in self.of(t)):
            return self._add(t, self._verdict(Label.FRAUD, self._write.now, import_id=sent.import_id))
        return False

    def import_label(
        self,
        t: Transaction,
        label: Label,
        known_at: datetime | None,
        note: str | None,
        import_id: int,
        delay: timedelta,
    ) -> bool:
        """A row of a file of labels. With no `known_at`, a first label is taken to be `delay` late."""
        if known_at:
            return self._import_dated(t, label, known_at, note, import_id)
        history = self.of(t)
        # The same file may be imported again long after someone has overruled it.
        earlier = (each for each in history if each.import_id and (each.seq != t.seq or label is t.label))
        if any(each.label is label and note in (None, each.note) for each in earlier):
            return False
        if not standing(history):
            return self._import_first(t, label, t.occurred_at + delay, note, import_id)
        return self._add(t, self._verdict(label, self._write.now, note=note, import_id=import_id))

    async def undo(self, t: Transaction, verdict: Verdict) -> None:
        await verdicts.mark_undone(self._write, verdict)
        self._histories[t.seq].remove(verdict)
        self._changed[t.seq] = t

    def removed_from(self, t: Transaction) -> None:
        """Some of this transaction's verdicts were deleted before the histories were loaded."""
        self._histories.setdefault(t.seq, [])
        self._changed[t.seq] = t

    async def save(self) -> None:
        write, relabelled = self._write, []
        await verdicts.insert(write, self._added)
        for t in self._changed.values():
            label = current_label(self.of(t))
            if label != (t.label, t.labelled_at):
                t.label, t.labelled_at = label
                relabelled.append(t)
        await revisions.update(write, relabelled, revisions.LABEL_COLUMNS)
        write.touched((t.occurred_at for t in self._changed.values()), labels_only=True)
        if flagged := {t.seq: self.of(t) for t in self._changed.values() if t.outcome in FLAGGED}:
            dismissals = await alerts.dismissals(write.connection, flagged)
            reviews = {seq: review_of(history, dismissals.get(seq)) for seq, history in flagged.items()}
            await alerts.set_reviews(write, reviews)

    def _import_dated(
        self, t: Transaction, label: Label, known_at: datetime, note: str | None, import_id: int | None
    ) -> bool:
        if any(
            (each.label, each.known_at) == (label, known_at) and note in (None, each.note)
            for each in self.of(t)
        ):
            return False
        return self._add(t, self._verdict(label, known_at, note=note, import_id=import_id))

    def _import_first(
        self, t: Transaction, label: Label, assumed: datetime, note: str | None, import_id: int | None
    ) -> bool:
        """For a live transaction an assumed time would be hindsight: its label is known from now."""
        known_at = min(assumed, self._write.now) if t.outcome is None else self._write.now
        return self._add(t, self._verdict(label, known_at, note=note, import_id=import_id, assumed=True))

    def _verdict(
        self,
        label: Label | None,
        known_at: datetime,
        *,
        author: str | None = None,
        note: str | None = None,
        import_id: int | None = None,
        assumed: bool = False,
    ) -> Verdict:
        now, author = self._write.now, author if import_id is None else import_author(import_id)
        return Verdict(
            label, known_at, rank(label, known_at, now, assumed=assumed), now, author, note, import_id
        )

    def _add(self, t: Transaction, verdict: Verdict) -> bool:
        if t.seq not in self._histories:
            self._histories[t.seq] = first_verdict(t)
            self._added += [(t, first) for first in self._histories[t.seq]]
        (verdict.seq,) = self._write.take_seqs(1)
        self._histories[t.seq].append(verdict)
        self._added.append((t, verdict))
        self._changed[t.seq] = t
        return True
