"""Chooses the days to learn from, and reads their features and labels."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.risk import fetch_shared_keys
from swipewatch.db.tables.models import Census, latest_known_fraud, take_census
from swipewatch.detect.model.features import (
    AMOUNT_IN_ITS_CURRENCY,
    BUILT_IN,
    in_billing,
    input_of,
    keys_of,
    with_extras,
)
from swipewatch.detect.model.text_risks import ALL_BLOCKS, HELD_OUT_BLOCK, MAX_VALUES, TextCounts
from swipewatch.detect.windows.offline.history import scan
from swipewatch.domain import conditions as c
from swipewatch.domain.calendar import Grain, floor
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter
from swipewatch.domain.models import Feature, Recipe
from swipewatch.domain.problems import Refusal
from swipewatch.domain.tallies import OCCURRED
from swipewatch.domain.time import EARLIEST, LATEST, MICROSECOND, Span, to_micros
from swipewatch.domain.transaction import TRACES

Progress = Callable[[float, str], Awaitable[object]]

# Fraud in the latest days is mostly unreported, and a model would learn that it is good.
SETTLING = timedelta(days=7)
USUAL_SPAN = timedelta(days=90)
LEAST_TO_LEARN, LEAST_HELD_OUT = 20, 10  # The minimum of each: frauds, and good transactions.

HELD_OUT_SHARE = 0.2
_ONE_CURRENCY = 0.99  # A store counts as having one currency where this share of it does, or is converted.
_MOST_HELD_OUT = 300_000
_MOST_FRAUDS, _GOODS_PER_FRAUD, _GOODS = 100_000, 30, (20_000, 400_000)
_DAY = timedelta(days=1)
_CARD = c.Field("card")


@dataclass(frozen=True)
class Examples:
    census: Census
    features: list[Feature]  # The columns of each matrix.
    texts: dict[int, TextCounts]  # By column. Such a column holds codes, and not yet risks.
    held_out_from: datetime
    # Columns of a sample of all days: matrix, fraud, weight, and block, as `detect.model.text_risks` has it.
    sample: dict[str, NDArray[Any]]
    # Columns of the held-out days, not sampled: matrix, fraud, day, card, amount, billed and currency.
    held_out: dict[str, NDArray[Any]]

    def sample_matrix(self, blocks: Sequence[int]) -> NDArray[Any]:
        """With risks that are learned from these blocks, but for each row's own."""
        matrix = self.sample["matrix"].copy()
        for at, counts in self.texts.items():
            matrix[:, at] = counts.from_other_blocks(matrix[:, at].astype(int), self.sample["block"], blocks)
        return matrix

    def held_out_matrix(self, blocks: Sequence[int]) -> NDArray[Any]:
        matrix = self.held_out["matrix"].copy()
        for at, counts in self.texts.items():
            matrix[:, at] = counts.risks(blocks)[matrix[:, at].astype(int)]
        return matrix


async def gather(db: Database, recipe: Recipe, now: datetime, progress: Progress) -> Examples:
    span = await _span(db, recipe, now)
    census = await take_census(db, span, now)
    cut = _first_held_out_day(census, span)
    features = _features(recipe, census)
    frauds = np.array(census.fraud_seqs)
    goods_wanted = np.clip(_GOODS_PER_FRAUD * len(frauds), *_GOODS)
    rates = np.minimum(
        1, [goods_wanted / max(1, census.transactions - len(frauds)), _MOST_FRAUDS / len(frauds)]
    )
    inputs = list(map(input_of, features))
    texts = {
        at: TextCounts(await _allowed_values(db, inputs[at], census.stored))
        for at, feature in enumerate(features)
        if feature.risks is not None
    }
    block_ends = np.linspace(to_micros(census.stored.start), to_micros(cut), len(ALL_BLOCKS))[1:]
    dice = np.random.default_rng(0)
    sample, held_out, seen, room = [], [], 0, _MOST_HELD_OUT
    valued = np.zeros(len(features), bool)
    async for table in scan(
        db, [*inputs, c.AMOUNT, c.BILLING_AMOUNT, c.CURRENCY, _CARD], Filter(census.stored), exact=False
    ):
        fraud, block = np.isin(table.seq, frauds), block_ends.searchsorted(table[OCCURRED], "right")
        rate = rates[fraud.astype(int)]
        columns = [
            texts[at].add(table[node], block, fraud) if at in texts else table[node]
            for at, node in enumerate(inputs)
        ]
        shared = {"matrix": np.stack(columns, axis=1, dtype=np.float64), "fraud": fraud}
        valued |= ~np.isnan(shared["matrix"]).all(axis=0)
        sample.append(_rows(shared | {"weight": 1 / rate, "block": block}, dice.random(len(rate)) < rate))
        late = np.flatnonzero(block == HELD_OUT_BLOCK)[:room]
        details = {
            "day": table[OCCURRED] // (_DAY // MICROSECOND),
            "card": table[_CARD],
            "amount": np.abs(table[c.AMOUNT]),
            "billed": np.abs(table[c.BILLING_AMOUNT]),
            "currency": table[c.CURRENCY],
        }
        held_out.append(_rows(shared | details, late))
        seen, room = seen + len(rate), room - len(late)
        await progress(min(1, seen / census.transactions), "computing features")
    valued[list(texts)] = [counts.has_values for counts in texts.values()]
    _require_values(db, [feature for feature, has in zip(features, valued, strict=True) if not has])
    examples = Examples(census, features, texts, cut, _joined(sample), _joined(held_out))
    early = examples.sample["block"] != HELD_OUT_BLOCK
    _require_both_kinds(examples.sample["fraud"][early], LEAST_TO_LEARN, "earlier")
    _require_both_kinds(examples.held_out["fraud"], LEAST_HELD_OUT, "held-out")
    return examples


def _features(recipe: Recipe, census: Census) -> list[Feature]:
    """Many senders give no device or address, and their windows would then be swept for nothing."""
    absent = {c.Field(name) for name in TRACES if name not in census.traces}
    features = [
        feature
        for feature in with_extras(recipe.extra_features, recipe.extra_texts)
        if feature not in BUILT_IN or not keys_of(feature) & absent
    ]
    if census.unconverted < min(census.foreign, (1 - _ONE_CURRENCY) * census.transactions):
        return list(map(in_billing, features))
    is_mixed = census.in_main_currency < _ONE_CURRENCY * census.transactions
    return [*features, AMOUNT_IN_ITS_CURRENCY] if is_mixed else features


async def _allowed_values(db: Database, text: c.Expression, span: Span) -> list[str] | None:
    """A model is kept for ever, and an attribute may hold someone's email or device. None stands for all."""
    if not isinstance(text, c.Attribute):
        return None
    return await fetch_shared_keys(
        db, Facet(Dimension.ATTRIBUTE, ".".join(text.path)), Filter(span), MAX_VALUES
    )


async def _span(db: Database, recipe: Recipe, now: datetime) -> Span:
    end = recipe.end
    if end is None:
        settled = Span(recipe.start or EARLIEST, floor(now - SETTLING, Grain.DAY))
        if settled.start >= settled.end:
            raise Refusal(
                f"too few labels: the last {SETTLING.days} days are left out, since their labels are still "
                "coming. Give an earlier `from`, or give `to`",
                code="TOO_FEW_LABELS",
            )
        latest = await latest_known_fraud(db, settled, now)
        end = floor(latest, Grain.DAY) + _DAY if latest else settled.end
    return Span(recipe.start or end - USUAL_SPAN, end) & Span(EARLIEST, LATEST)


def _first_held_out_day(census: Census, span: Span) -> datetime:
    """Holds out the last days, enough of them to contain about a fifth of the fraud."""
    times = census.fraud_times
    if len(times) >= LEAST_TO_LEARN + LEAST_HELD_OUT:
        cut = floor(times[-max(LEAST_HELD_OUT, round(HELD_OUT_SHARE * len(times)))], Grain.DAY)
        for day in (cut, cut + _DAY):
            if times[LEAST_TO_LEARN - 1] < day <= times[-LEAST_HELD_OUT]:
                return day
    raise Refusal(
        f"too few labels: {len(times):,} transactions from {span.start:%F} to {span.end:%F} are labelled "
        f"FRAUD. Training needs {LEAST_TO_LEARN} to learn from, and {LEAST_HELD_OUT} more on later days to "
        "test on. Label more, or widen `from` and `to` "
        f"(by default the last {SETTLING.days} days are left out)",
        code="TOO_FEW_LABELS",
    )


def _require_values(db: Database, empty: Sequence[Feature]) -> None:
    """Refuses a user's feature that is always missing. A built-in one may be."""
    for feature in (each for each in empty if each not in BUILT_IN):
        if feature.risks is not None:
            raise Refusal(
                f"the text {feature.expression} has no value that a model can keep: check its spelling. An "
                f"attribute's value is kept only if {db.settings.limits.people_per_shared_value} accounts "
                "or cards share it, since a rarer one may identify someone",
                field="texts",
            )
        raise Refusal(
            f"the feature {feature.name} is a number in no transaction: check its spelling. If it is text, "
            "give it in `texts` or with --text, and if it is true or false, as attributes.secure == True",
            field="features",
        )


def _require_both_kinds(fraud: NDArray[Any], least: int, days: str) -> None:
    if min(fraud.sum(), (~fraud).sum()) < least:
        raise Refusal(
            f"too few labels: the {days} days have {fraud.sum():,} fraudulent and {(~fraud).sum():,} other "
            f"transactions, and need {least} of each",
            code="TOO_FEW_LABELS",
        )


def _rows(columns: dict[str, NDArray[Any]], rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: column[rows] for name, column in columns.items()}


def _joined(parts: list[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
