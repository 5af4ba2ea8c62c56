"""Suggested rules: what is asked for, and what each did on days that it was not learned from."""

from datetime import datetime
from typing import NamedTuple

from swipewatch.domain.filter import Filter
from swipewatch.domain.rules import Backtest, Place

MAX_SUGGESTIONS = 10


class SuggestionRequest(NamedTuple):
    where: Filter
    # The transactions to find more of: a search, or a case's. None stands for the fraud that no live rule
    # hits.
    target: Filter | list[Place] | None
    extra_features: tuple[str, ...]
    most: int


class Suggestion(NamedTuple):
    condition: str
    learned_from: datetime
    tested_from: datetime  # Where the days that it was learned from end.
    tested_to: datetime
    target_count: int  # On the days that it was learned from, as is the next.
    target_hit_count: int
    alone: Backtest
    added: Backtest  # Of its hits, only those that no live rule and no earlier suggestion has.
    together: Backtest  # With the live rules and the earlier suggestions.
