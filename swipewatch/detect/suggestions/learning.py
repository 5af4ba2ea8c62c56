"""Learns conditions from a sample of the earlier days."""

import asyncio
import re
from contextlib import aclosing, suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from swipewatch.db.lookups import COLUMNS, transactions_at
from swipewatch.db.reports.snapshots import Snapshot
from swipewatch.db.tables.models import count_transactions
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.language.references import references
from swipewatch.detect.language.source import Fault
from swipewatch.detect.model.features import matrix_of, read
from swipewatch.detect.suggestions.days import Days
from swipewatch.detect.suggestions.live_rules import LiveRules
from swipewatch.detect.suggestions.search import Goal, Term, find_rules, hits
from swipewatch.detect.suggestions.vocabulary import vocabulary
from swipewatch.detect.windows.offline.history import scan_snapshot
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.suggestions import SuggestionRequest
from swipewatch.domain.tallies import Column

_EXAMPLES = 2_000  # The vocabulary is chosen by looking at this many of the targets.
_RECALL_WEIGHT_OF_ONE_EVENT = 25
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Learned(NamedTuple):
    condition: str
    target_count: int
    target_hit_count: int


async def learn(snapshot: Snapshot, request: SuggestionRequest, days: Days, live: LiveRules) -> list[Learned]:
    limits, filter = snapshot.limits, Filter(days.earlier, request.where.tests)
    features = await _features(snapshot, request, days)
    inputs, targets = list(features.values()), np.sort(days.targets.seqs)
    positive_share = min(1, limits.suggestion_positives / len(targets))
    others = await count_transactions(snapshot, filter) - len(targets)
    negative_share = min(1, limits.suggestion_negatives / max(1, others))

    def is_target(seqs: Column) -> Column:
        found: Column = targets[targets.searchsorted(seqs).clip(max=len(targets) - 1)] == seqs
        return found

    def sample(seqs: Column) -> Column:
        """By a hash of `seq`, so that the same question gets the same answer."""
        chances = seqs.astype(np.uint64) * _MIXER / 2.0**64
        return chances < np.where(is_target(seqs), positive_share, negative_share)

    positives, negatives = [np.empty((0, len(inputs)))], [np.empty((0, len(inputs)))]

    def take(table: ColumnTable) -> None:
        _, open_to_a_rule = live.decide(table)
        matrix, positive = matrix_of(table, inputs), is_target(table.seq)
        # A case's transactions were all flagged, so a given target counts whatever the live rules do.
        positives.append(matrix[positive & open_to_a_rule if request.target is None else positive])
        negatives.append(matrix[~positive & open_to_a_rule & ~table[c.IS_FRAUD]])

    columns = [*inputs, *live.inputs, c.IS_FRAUD]
    async with aclosing(scan_snapshot(snapshot, columns, filter, exact=False, sample=sample)) as tables:
        async for table in tables:
            await asyncio.to_thread(take, table)
    positive, negative = np.concatenate(positives), np.concatenate(negatives)
    del positives[:], negatives[:]
    goal = Goal(positive_share / negative_share)
    if days.one_event:
        goal = _for_one_event(goal, others, positive_share)
    return [
        Learned(
            " and ".join(_written(term, features) for term in rule),
            round(len(positive) / positive_share),
            round(int(hits(rule, positive).sum()) / positive_share),
        )
        for rule in await asyncio.to_thread(find_rules, positive, negative, goal, request.most)
    ]


def _for_one_event(goal: Goal, others: int, positive_share: float) -> Goal:
    """Unlabelled transactions like the event's are what is sought, so a rule must not be made to shun them.

    It may hit one in 1,000 of the others for nothing, or in a small store up to 200 of them.
    """
    free_hits = positive_share * max(others / 1_000, min(200, others / 10))
    return replace(goal, recall_weight=_RECALL_WEIGHT_OF_ONE_EVENT, coarse=True, free_hits=free_hits)


async def _features(snapshot: Snapshot, request: SuggestionRequest, days: Days) -> dict[str, c.Expression]:
    """By their text."""
    examples = await transactions_at(snapshot.connection, days.targets.places(_EXAMPLES), COLUMNS)
    features = {}
    for text in (*vocabulary(examples, one_event=days.one_event), *request.extra_features):
        with suppress(Fault):  # A merchant's name may look like a card number, which no condition can quote.
            features[text] = read(text)
    changes = await references(snapshot.connection, features.values())
    return {text: c.rewritten(feature, changes) for text, feature in features.items()}


def _written(term: Term, features: dict[str, c.Expression]) -> str:
    text, feature = list(features.items())[term.feature]
    if "\n" in text or "#" in text:  # A user's feature may run over lines, and end in a comment.
        text = f"({text}\n)"
    if c.kind_of(feature) is c.Kind.TRUTH:
        test = f"({text})" if re.search(r"\b(and|or)\b", text) else text
        return test if term.at_least else f"not {test}"
    is_count = isinstance(feature, c.Window) and feature.function in ("count", "fraud_count", "distinct")
    if is_count and not term.at_least and term.threshold == 1:
        return f"{text} == 0"
    return f"{text} {'>=' if term.at_least else '<'} {Decimal(repr(term.threshold)).normalize():f}"
