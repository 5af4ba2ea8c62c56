"""The sign of each amount. Where a file names the direction, money out is positive and money in negative."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from swipewatch.ingest.files.columns.column_map import (
    ColumnMap,
    DirectionColumn,
    FieldColumns,
    is_nonzero,
    present,
)
from swipewatch.ingest.files.doubts import (
    Answer,
    Argument,
    Assumption,
    Doubt,
    fill_in,
    give,
    listed,
    map_to,
    quoted,
)
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.headings import mentions
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.result import ScanResult, SignRule
from swipewatch.ingest.files.values import amounts, vocabulary
from swipewatch.ingest.files.values.vocabulary import Flow

_MOST_WORDS = 1_000  # Of one column. Beyond this, only those that name a direction are counted.
_SHOWN_WORDS = 5
# "Debit" and "credit" are also kinds of card.
_CARD_HEADING = r"\bcard|karte|carte|tarjeta|funding|method|tender|product|instrument|account"
_CARD_KINDS = {"prepaid", "cash", "charge card", "gift card", "debit or credit"}
_AMBIGUOUS = {"debit", "credit", "debito", "credito", "dr", "cr"}


def sign_changes(
    plain: pl.Series, amount: FieldColumns, batch: RawBatch, rule: SignRule, *, flip: bool
) -> pl.Series:
    """Marks the rows whose amount is stored with the opposite sign to the one that it is written with."""
    if rule.column:
        cells = batch.text[rule.column]
        into, out = (cells.is_in(list(words)).fill_null(False) for words in (rule.money_in, rule.money_out))
    elif rule.paired:
        into = is_nonzero(batch.text[amount.columns[1]])
        out = ~into
    else:
        return pl.repeat(flip, len(plain), eager=True)
    negate_in = ~plain.str.starts_with("-").fill_null(False) if rule.negate_in is None else rule.negate_in
    return ((into & negate_in) | (out & rule.negate_out)) ^ flip


@dataclass
class _SignCounts:
    """How many amounts are written as positive and as negative, beside each word of a column."""

    positive: Counter[str] = field(default_factory=Counter)
    negative: Counter[str] = field(default_factory=Counter)

    def words(self) -> list[str]:
        return list(self.positive + self.negative)

    def rows(self, words: Sequence[str]) -> int:
        return sum(self.positive[word] + self.negative[word] for word in words)

    def lean(self, words: Sequence[str]) -> int:
        """Above zero if these words mostly go with positive amounts, and below if with negative ones."""
        return sum(self.positive[word] - self.negative[word] for word in words)

    def rule(self, out: Sequence[str], into: Sequence[str]) -> SignRule:
        """Each side is turned as a whole, so that an amount against its side's habit stays a reversal."""
        return SignRule(
            negate_out=self.lean(out) < 0, negate_in=self.lean(into) > 0 if self.lean(into) else None
        )


class SignCheck:
    """Counts the signs that go with each direction, to tell whether the amounts carry their own."""

    def __init__(self, column_map: ColumnMap, options: Options) -> None:
        self._amount, self._options, self._kinds = (
            column_map.by_field["amount"],
            options,
            column_map.columns_of("type"),
        )
        self._mapped = column_map.columns_of("direction")[:1]
        mapped = [DirectionColumn(name, certain=not column_map.export) for name in self._mapped]
        self._candidates = mapped or sorted(
            column_map.directions, key=lambda candidate: not candidate.certain
        )
        self._counts = {candidate.name: _SignCounts() for candidate in self._candidates}
        self._all = _SignCounts()  # By the column that holds the amount.
        self.columns = [*self._amount.columns, *self._counts]

    def add(self, batch: RawBatch) -> None:
        digits = amounts.split_amounts(self._amount.text(batch.text)).digits
        nonzero, negative = digits.str.contains("[1-9]"), digits.str.starts_with("-")
        side = pl.lit(self._amount.columns[0])
        if self._amount.operator == "-":
            into = self._amount.columns[1]
            side = pl.when(is_nonzero(batch.text[into])).then(pl.lit(into)).otherwise(side)
        words = [(counts, pl.lit(present(batch.text[column]))) for column, counts in self._counts.items()]
        for counts, word in [(self._all, side), *words]:
            pairs = pl.select(word=word, negative=negative).filter(nonzero).drop_nulls()
            for text, minus, rows in pairs.group_by(pl.all(), maintain_order=True).len().rows():
                counter = counts.negative if minus else counts.positive
                if len(counter) < _MOST_WORDS or vocabulary.flows([text], self._options.money_in):
                    counter[text] += rows

    def settle(self, scan: ScanResult) -> None:
        if self._options.signs == "keep":
            return
        if self._amount.operator == "-":
            out, into = self._amount.columns
            self._assume(
                f'Amounts in "{out}" are stored as positive, and those in "{into}" as negative.', scan
            )
            scan.signs = self._all.rule([out], [into])._replace(paired=True)
        else:
            rules = (self._rule_from(candidate, scan) for candidate in self._candidates)
            scan.signs = next((rule for rule in rules if rule is not None), SignRule())
        words = {word.lower() for counts in self._counts.values() for word in counts.words()}
        if missing := [word for word in self._options.money_in if word not in words]:
            statement = f"No column of directions holds {listed(missing)}, from --money-in."
            naming = Answer((Argument("map", "direction=", "COLUMN"),), "to name the column")
            scan.assumptions.append(Assumption(statement, [naming]))
        negatives, positives = self._all.negative.total(), self._all.positive.total()
        if scan.signs == SignRule() and not self._options.signs and negatives > positives:
            statement = (
                f"The amounts keep their signs, and most are negative: {negatives:,} of "
                f"{negatives + positives:,}. Rules and reports expect a purchase to be positive."
            )
            scan.assumptions.append(Assumption(statement, [give("signs", "flip", "to reverse them")]))

    def _rule_from(self, candidate: DirectionColumn, scan: ScanResult) -> SignRule | None:
        """None if the column turns out not to hold directions."""
        column, counts = candidate.name, self._counts[candidate.name]
        flows = vocabulary.flows(counts.words(), self._options.money_in)
        out, into, others = (
            [word for word in counts.words() if flows.get(word) is flow] for flow in (Flow.OUT, Flow.IN, None)
        )
        if candidate.certain and others and not into and len(counts.words()) > 1 and not counts.negative:
            question = f'The column "{column}" seems to hold directions. Which of its words means money in?'
            answers = [give("money-in", quoted(word)[1:-1]) for word in others[:_SHOWN_WORDS]]
            scan.doubts.append(Doubt(question, [*answers, map_to("direction", "", "if none does")]))
            return SignRule()
        if not self._mapped and not any(word.lower() in self._options.money_in for word in into):
            if not into:
                return None
            if (counts.lean(out) < 0) != (counts.lean(into) < 0):
                statement = (
                    f'The amounts have signs of their own, so the directions in "{column}" change none.'
                )
                alternative = map_to("direction", column, "to make money out positive")
                scan.assumptions.append(Assumption(statement, [alternative]))
                return SignRule()
            if not self._holds_directions(candidate, out, into, scan):
                return None
        if into:
            self._assume(f'Where "{column}" is {_shown(into)}, the amount is stored as negative.', scan)
        if others:
            statement = f'Where "{column}" is {_shown(others)}, the amount keeps its sign.'
            scan.assumptions.append(
                Assumption(statement, [fill_in("money-in", "WORD", "to make it negative")])
            )
        return counts.rule(out, into)._replace(column=column, money_in=into, money_out=out)

    def _holds_directions(
        self, candidate: DirectionColumn, out: list[str], into: list[str], scan: ScanResult
    ) -> bool:
        """Judges a column that nobody has chosen, and that has words for money in. It may add a doubt."""
        column, counts = candidate.name, self._counts[candidate.name]
        expected = candidate.certain or column in self._kinds
        # With no money out to compare, the amounts may as well have signs of their own.
        all_in = counts.rows(into) == self._all.rows(self._all.words())
        if not candidate.certain:
            if not out and all(len(word) == 1 for word in into):
                return False
            cards = mentions(column, _CARD_HEADING) or not _CARD_KINDS.isdisjoint(
                map(str.lower, counts.words())
            )
            if (cards and _AMBIGUOUS.issuperset(map(str.lower, into))) or (all_in and not expected):
                statement = f'{_shown(into)} in "{column}" is not taken to mean money in.'
                scan.assumptions.append(Assumption(statement, [map_to("direction", column, "if it does")]))
                return False
        ambiguous = not out or all(len(word) == 1 or word.lower() in _AMBIGUOUS for word in into)
        if all_in or (ambiguous and not expected):
            question = (
                f'Does {_shown(into)} in the column "{column}" mean money in, to be stored as negative?'
            )
            answers = [map_to("direction", column, "if so"), map_to("direction", "", "if not")]
            scan.doubts.append(Doubt(question, answers))
        return True

    def _assume(self, statement: str, scan: ScanResult) -> None:
        if not self._options.signs:
            others = [give("signs", "flip", "for the opposite"), give("signs", "keep", "for the file's own")]
            scan.assumptions.append(Assumption(statement, others))


def _shown(words: list[str]) -> str:
    more = " or the like" if len(words) > _SHOWN_WORDS else ""
    return " or ".join(map(quoted, words[:_SHOWN_WORDS])) + more
