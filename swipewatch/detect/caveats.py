"""What a backtest can't know, in words for the analyst who reads its figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.rescoring import Rescorer
from swipewatch.detect.windows.functions import tallies_of
from swipewatch.domain import conditions as c
from swipewatch.domain.rules import Caveat
from swipewatch.domain.tallies import NEVER, OCCURRED
from swipewatch.domain.time import to_micros

DECIDED = c.Present(c.OUTCOME)  # False for imported history.


@dataclass
class CaveatCounts:
    """Counts of the rows that a backtest could not judge just as a live decision would."""

    skipped: int = 0
    imported: int = 0
    early: int = 0  # Live rows that were decided before one that occurred earlier had arrived.
    _last_arrival: int = 0
    _first_time: int = NEVER

    def add(self, table: ColumnTable) -> None:
        self.imported += int((~table[DECIDED]).sum())
        self._first_time = int(table[OCCURRED].min(initial=self._first_time))
        if len(seqs := table.seq[table[DECIDED]]):
            latest = np.maximum(np.maximum.accumulate(seqs), self._last_arrival)
            self.early += int((seqs < latest).sum())
            self._last_arrival = int(latest[-1])

    def caveats(self, condition: c.Expression, rescorer: Rescorer | None, pending: int) -> Iterator[Caveat]:
        tallies = list(tallies_of(condition))
        if rescorer and self.skipped:
            yield Caveat(
                "TRAINING_DAYS",
                f"Transactions left out: {self.skipped:,}. Model {rescorer.model.id} has learned from "
                f"the days before {rescorer.fair_from:%F}, so its scores for those would flatter the rule.",
            )
        if pending:
            yield Caveat("AWAITING_REVIEW", f"Precision omits the hits that await review: {pending:,}.")
        if self.imported and c.reads_own(condition, [c.STATUS]):
            yield Caveat(
                "IMPORTED_STATUS",
                "An imported transaction is judged without its own status, as a live authorisation is. If "
                "you send the status with each transaction, the rule will hit more often.",
            )
        if self.imported and any(tally.fraud is not None for tally in tallies):
            yield Caveat(
                "LABEL_DATES",
                "Where an imported label has no date, it is taken to be known --label-delay after its "
                "transaction. If labels really come later, the rule will catch less.",
            )
        if self.early and tallies:
            yield Caveat(
                "LATE_ARRIVALS",
                "Some transactions arrived more than ten seconds out of order. Windows here hold them from "
                "when they occurred, which live decisions made before they arrived could not.",
            )
        if names := sorted({test.name for test in c.lists_in(condition)}):
            yield Caveat(
                "TODAYS_LISTS",
                f"Lists are read as they are today: {', '.join(names)}. An item that was added after a fraud "
                "could not have caught it.",
            )
        if c.account_paths([condition]):
            imported = " An imported transaction from before then is given the earliest that are known."
            yield Caveat(
                "ACCOUNT_ATTRIBUTES",
                "An account's attributes count from when they were saved." + imported * bool(self.imported),
            )
        if c.OUTCOME in c.fields_in(tallies):
            yield Caveat(
                "STORED_OUTCOMES",
                "Windows hold the outcomes that were really decided, which this rule might have changed. "
                "An imported transaction has none.",
            )
        ends = {read.name: read.risks.learned_until for read in c.risks_in(condition) if read.risks}
        if seen := {name: end for name, end in sorted(ends.items()) if to_micros(end) > self._first_time}:
            yield Caveat(
                "LEARNED_RISKS",
                f"Risk tables have learned from these transactions' own labels: {', '.join(seen)}. That "
                f"flatters the rule, so test it on those after {max(seen.values()):%F %R} UTC.",
            )
        if any(c.RISK_SCORE in c.walk(tally) for tally in tallies):
            yield Caveat("STORED_SCORES", "Windows hold the risk scores that were stored, not the model's.")
