"""Models, their reports and their trainings."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from cachetools import LRUCache
from msgspec.structs import replace

from swipewatch.db.tables import models as stored
from swipewatch.db.tables import trainings as queue
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.lock import Write, writing
from swipewatch.detect.model.evaluation import Outcomes
from swipewatch.detect.model.features import check_extras
from swipewatch.domain.models import Model, Recipe, Training
from swipewatch.domain.problems import Problem, Refusal, about
from swipewatch.domain.time import Span, to_instant
from swipewatch.domain.topics import Topic
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import page_size
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.runtime import Runtime

T = TypeVar("T")


class ModelPayload(NamedTuple):
    model: Model | None = None
    errors: Sequence[Problem] = ()


class TrainingPayload(NamedTuple):
    training: Training | None = None
    errors: Sequence[Problem] = ()


def checked(recipe: Recipe) -> Recipe:
    """A recipe as a user gave it, with its times in UTC."""
    start, end = _instant(recipe.start, "from"), _instant(recipe.end, "to")
    if start and end and Span(start, end).empty:
        raise Refusal("`from` must be before `to`", field="from")
    check_extras(recipe.extra_features, recipe.extra_texts)
    return replace(recipe, start=start, end=end)


async def model(context: Context, id: int | None) -> Model | None:
    """With no id, the active one."""
    context.footprint.topics.add(Topic.MODELS)
    if id is not None:
        return await context.runtime.batch_loader.load(stored.fetch_models, None, id)
    async with context.runtime.db.connection() as connection:
        return await stored.find_model(connection, None)


async def challenger(context: Context) -> Model | None:
    context.footprint.topics.add(Topic.MODELS)
    async with context.runtime.db.connection() as connection:
        return await stored.find_challenger(connection)


async def models(context: Context, first: int) -> list[Model]:
    return await stored.list_models(context.runtime.db, page_size(first))


async def trainings(context: Context, first: int, id: int | None = None) -> list[Training]:
    context.now()  # Progress moves with no write, so the cache may keep this answer for a second at most.
    return await queue.list_trainings(context.runtime.db, page_size(first), id)


async def measure(context: Context, model: Model, compute: Callable[[Outcomes], T]) -> T:
    """Runs `compute` on the model's held-out transactions, in a thread."""
    loaded = context.runtime.shared(_held_out)
    if (outcomes := loaded.get(model.id)) is None:
        packed = await stored.read_held_out(context.runtime.db, model.id)
        outcomes = loaded[model.id] = await asyncio.to_thread(Outcomes.unpack, packed)
    return await asyncio.to_thread(compute, outcomes)


@refusals_in(TrainingPayload)
async def start_training(context: Context, given: Recipe) -> TrainingPayload:
    recipe = checked(given)
    async with writing(context.runtime.db) as write:
        training = await queue.enqueue(write, recipe)
    busy = Problem("BUSY", "another training has not finished: see `trainings`")
    return TrainingPayload(training, () if training else (busy,))


@refusals_in(ModelPayload)
async def activate(context: Context, id: int | None) -> ModelPayload:
    """With no id, scoring stops."""
    async with writing(context.runtime.db) as write:
        if id is not None:
            await _usable(write, id)
        await stored.push_activation(write, id)
        action, subject = ("deactivateModel", None) if id is None else ("activateModel", str(id))
        await audit(write, context.caller.name, action, subject)
        return ModelPayload(await stored.find_model(write.connection, None))


@refusals_in(ModelPayload)
async def challenge(context: Context, id: int | None) -> ModelPayload:
    """With no id, scoring in shadow stops."""
    async with writing(context.runtime.db) as write:
        if id is not None and (await _usable(write, id)).active:
            raise Refusal(f"model {id} is active, and can't challenge itself", field="id")
        await stored.set_challenger(write, id)
        action, subject = ("clearChallenger", None) if id is None else ("setChallenger", str(id))
        await audit(write, context.caller.name, action, subject)
        return ModelPayload(await stored.find_challenger(write.connection))


async def roll_back(context: Context) -> ModelPayload:
    async with writing(context.runtime.db) as write:
        if not await stored.pop_activation(write):
            return ModelPayload(None, (Problem("NOT_FOUND", "there is no activation to undo"),))
        active = await stored.find_model(write.connection, None)
        await audit(write, context.caller.name, "rollBackModel", str(active.id) if active else None)
        return ModelPayload(active)


async def _usable(write: Write, id: int) -> Model:
    if (chosen := await stored.find_model(write.connection, id)) is None:
        raise Refusal("no model has this id", code="NOT_FOUND", field="id")
    if not chosen.report.beats_chance:
        raise Refusal(chosen.verdict, code="NO_BETTER_THAN_CHANCE", field="id")
    return chosen


def _held_out(_: Runtime) -> LRUCache[int, Outcomes]:
    return LRUCache(maxsize=2)


def _instant(value: datetime | None, field: str) -> datetime | None:
    with about(field, f"`{field}`"):
        return value and to_instant(value)
