"""Adds verdicts to transactions' histories, and keeps their labels and alerts in step."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from swipewatch.db.tables import alerts, verdicts
from swipewatch.db.write import revisions
from swipewatch.db.write.acknowledgements import VERDICT, acknowledge
from swipewatch.db.write.lock import Affects, Write
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import FLAGGED
from swipewatch.domain.transaction import Label, Transaction
from swipewatch.domain.verdicts import (
    CHARGEBACK_AUTHOR,
    Verdict,
    current_label,
    first_verdict,
    import_author,
    rank,
    rank_in_file,
    review_of,
    standing,
    version_of,
)


class Histories:
    """The verdicts of some transactions, as one write changes them. Nothing is stored until `save`.

    What is merely sent again is not added twice. Its sender is noted instead, so that the verdict survives
    if the import that first gave it is undone.
    """

    def __init__(self, write: Write, stored: dict[int, list[Verdict]]) -> None:
        self._write = write
        self._histories = stored
        self._added: list[tuple[Transaction, Verdict]] = []
        self._changed: dict[int, Transaction] = {}
        # The `seq` of each verdict that was sent again, by the import that did, or None for a live sender.
        self._repeated: dict[int | None, list[int]] = defaultdict(list)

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
    ) -> None:
        """A verdict through the API. With no label, it takes the label back.

        With no `known_at` it is always news, since it says that the label still holds now.
        """
        verdict = self._direct(label, known_at or self._write.now, author, note)
        last = self.of(t)[-1] if self.of(t) else None
        repeated = last and (last.label, last.author, last.ranked_at) == (label, author, verdict.ranked_at)
        if not (last and label and repeated and note in (None, last.note)):
            self._add(t, verdict)

    def note(self, t: Transaction, author: str, note: str) -> None:
        last = self.of(t)[-1] if self.of(t) else None
        if not (last and (last.author, last.note) == (author, note)):
            self._add(t, Verdict(None, self._write.now, None, self._write.now, author, note))

    def resend(self, t: Transaction, label: Label, known_at: datetime) -> None:
        """A live sender's repeat fills in a label only if the transaction has never had one."""
        if not standing(self.of(t)):
            self._add(t, self._direct(label, known_at))
        elif agreeing := [each for each in self.of(t) if each.label is label]:
            self._repeat(agreeing[-1], None)

    def chargeback(self, t: Transaction, known_at: datetime, reason: str) -> int:
        """Labels it FRAUD, and returns the verdict's `seq`."""
        self._add(t, verdict := self._direct(Label.FRAUD, known_at, CHARGEBACK_AUTHOR, f"Reason: {reason}"))
        return verdict.seq

    def reimport(self, t: Transaction, sent: Transaction, *, exported: bool) -> None:
        """The label of a row in a file of transactions, which is stored already.

        One that doesn't stand is kept too, since it may once another import has been undone.
        """
        if sent.label and sent.labelled_at and sent.import_id:
            undated = not sent.label_dated
            verdict = self._from_file(t, sent.label, sent.labelled_at, None, sent.import_id, undated=undated)
            self._add_once(t, verdict, self._given_before(t, verdict, exported=exported))

    def import_label(
        self,
        t: Transaction,
        label: Label,
        known_at: datetime | None,
        note: str | None,
        import_id: int,
        delay: timedelta,
    ) -> bool:
        """A row of a file of labels, and whether it was news. With no `known_at`, it is `delay` late.

        Raises Refusal if it has no date and another label stands, since it may be meant as a correction.
        """
        time = known_at or t.occurred_at + delay
        verdict = self._from_file(t, label, time, note, import_id, undated=not known_at)
        before = self._given_before(t, verdict)
        stands = standing([*self.of(t), verdict])
        # A file may be imported again long after a person has overruled it. That is no mistake.
        overruled = before and any(each.direct for each in stands)
        if verdict.undated and stands[0].label is not label and not overruled:
            raise _needs_date(stands)
        self._add_once(t, verdict, before)
        return before is None

    async def undo(self, t: Transaction, verdict: Verdict) -> None:
        await verdicts.mark_undone(self._write, verdict)
        self._histories[t.seq].remove(verdict)
        self._changed[t.seq] = t

    def rewritten(self, t: Transaction) -> None:
        """Some of its verdicts were deleted or handed over before the histories were loaded."""
        self._histories.setdefault(t.seq, [])
        self._changed[t.seq] = t

    async def save(self) -> None:
        write, relabelled = self._write, []
        await verdicts.insert(write, self._added)
        for import_id, seqs in self._repeated.items():
            await acknowledge(write, import_id, ((VERDICT, seq) for seq in seqs))
        for t in self._changed.values():
            label = current_label(self.of(t))
            if label != (t.label, t.labelled_at):
                t.label, t.labelled_at = label
                relabelled.append(t)
        await revisions.update(write, relabelled, revisions.LABEL_COLUMNS)
        write.touched((t.occurred_at for t in self._changed.values()), Affects.LABELS)
        flagged = {t.seq: self.of(t) for t in self._changed.values() if t.outcome in FLAGGED}
        if self._changed:
            raised = await alerts.of_increments(write.connection, self._changed)
            flagged |= {seq: self.of(self._changed[owner]) for seq, owner in raised.items()}
        if flagged:
            dismissals = await alerts.dismissals(write.connection, flagged)
            reviews = {seq: review_of(history, dismissals.get(seq)) for seq, history in flagged.items()}
            await alerts.set_reviews(write, reviews)

    def _direct(
        self, label: Label | None, known_at: datetime, author: str | None = None, note: str | None = None
    ) -> Verdict:
        return Verdict(label, known_at, rank(known_at, self._write.now), self._write.now, author, note)

    def _from_file(
        self, t: Transaction, label: Label, time: datetime, note: str | None, import_id: int, *, undated: bool
    ) -> Verdict:
        """If it is `undated`, then `time` is only assumed.

        It would be hindsight to say that a live transaction's label was known by then, or that a label was
        known before the one that it follows. Those are known from now.
        """
        now, known_at = self._write.now, time
        if undated:
            known_at = now if t.outcome or standing(self.of(t)) else min(time, now)
        ranked_at = rank_in_file(label, time, now, undated=undated)
        author = import_author(import_id)
        return Verdict(label, known_at, ranked_at, now, author, note, import_id, undated=undated)

    def _given_before(self, t: Transaction, new: Verdict, *, exported: bool = False) -> Verdict | None:
        """The verdict that a file's row repeats. The store's own export repeats verdicts of every source."""

        def is_repeated(old: Verdict) -> bool:
            unknown = old.seq <= self._write.upgraded_through  # Format 1 did not note which were undated.
            if new.undated:
                return old.undated or (unknown and not old.direct)
            # A person may yet undo their own verdict, and the file's must then remain.
            lasting = not old.undated and (not old.direct or old.seq == t.seq)
            return old.known_at == new.known_at and (lasting or exported or unknown)

        alike = (old for old in self.of(t) if old.label is new.label and new.note in (None, old.note))
        return next(filter(is_repeated, alike), None)

    def _add_once(self, t: Transaction, verdict: Verdict, before: Verdict | None) -> None:
        if before:
            self._repeat(before, verdict.import_id)
        else:
            self._add(t, verdict)

    def _repeat(self, verdict: Verdict, import_id: int | None) -> None:
        if verdict.import_id not in (None, import_id):
            self._repeated[import_id].append(verdict.seq)

    def _add(self, t: Transaction, verdict: Verdict) -> None:
        if t.seq not in self._histories:
            self._histories[t.seq] = first_verdict(t)
            self._added += [(t, first) for first in self._histories[t.seq]]
        (verdict.seq,) = self._write.take_seqs(1)
        self._histories[t.seq].append(verdict)
        self._added.append((t, verdict))
        self._changed[t.seq] = t


def _needs_date(stands: list[Verdict]) -> Refusal:
    label, author = stands[-1].label, stands[-1].author or "a live sender"
    # A second after the last of their ranks, since the time is shown in whole seconds.
    after = max(each.ranked_at or each.known_at for each in stands) + timedelta(seconds=1, microseconds=2)
    return Refusal(
        f"{author} {f'labelled it {label}' if label else 'took its label back'}, and a label with no date "
        f"doesn't replace that. To replace it, give this row a knownAt of {after:%FT%TZ} or later",
        code="CONFLICT",
        field="label",
    )
