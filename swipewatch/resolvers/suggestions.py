"""Suggested rules."""

from functools import partial

from swipewatch.db.tables.case_alerts import places_of
from swipewatch.detect.model.features import check_extras
from swipewatch.detect.suggestions.suggest import suggest
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import Place
from swipewatch.domain.suggestions import MAX_SUGGESTIONS, Suggestion, SuggestionRequest
from swipewatch.resolvers import cases
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.rules import over_history


async def suggestions(
    context: Context, where: Filter, target: Filter | None, case: str | None, features: list[str], first: int
) -> list[Suggestion]:
    if not 0 <= first <= MAX_SUGGESTIONS:
        raise Refusal(f"`first` must be from 0 to {MAX_SUGGESTIONS}", code="LIMIT", field="first")
    if target is not None and case is not None:
        raise Refusal("give `target` or `case`, and not both", field="case")
    check_extras(features)
    wanted = target if case is None else await _transactions_of(context, case)
    request = SuggestionRequest(where, wanted, tuple(features), first)
    return await over_history(context, partial(suggest, request=request)) if first else []


async def _transactions_of(context: Context, case_id: str) -> list[Place]:
    if (case := await cases.case(context, case_id)) is None:
        raise Refusal("no case has this id", code="NOT_FOUND", field="case")
    return await places_of(context.runtime.db, case.id)
