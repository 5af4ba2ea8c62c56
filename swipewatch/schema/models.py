"""Fraud models, and the trainings that make them."""

from datetime import datetime
from typing import Annotated

import strawberry

from swipewatch.domain import models as domain
from swipewatch.domain.models import TrainingState
from swipewatch.resolvers import models
from swipewatch.resolvers.paging import read_serial
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.model_reports import ModelReport
from swipewatch.schema.scalars import Count

strawberry.enum(TrainingState, description="DONE has a model, though perhaps one that can't be activated.")


@strawberry.type(description="A feature that raised a transaction's score.")
class Reason:
    text: str = described("In an analyst's words: \"amount is 6.2 times this card's usual\".")
    feature: str = described("A `Feature.name`.")
    weight: float = described("What it added to the natural logarithm of the odds of fraud.")


@strawberry.type
class Model:
    id: strawberry.ID
    active: bool = described("Whether it scores transactions now.")
    challenging: bool = described("Whether it scores them in shadow now.")
    trained_at: datetime
    author: str
    start: datetime = described("It learned from the transactions in [start, end).")
    end: datetime
    transaction_count: Count
    fraud_count: Count

    @serves(ModelReport)
    @staticmethod
    def report(model: strawberry.Parent[domain.Model]) -> domain.Model:
        return model


@strawberry.type(description="A background job. Ask again until its state is DONE or FAILED.")
class Training:
    id: strawberry.ID
    requested_at: datetime
    state: TrainingState
    progress: float = described("From 0 to 1.")
    message: str = described("What it is doing, how it ended, or why it failed.")

    @serves(Model | None)
    @staticmethod
    async def model(training: strawberry.Parent[domain.Training], info: Info) -> domain.Model | None:
        return None if training.model_id is None else await models.model(info.context, training.model_id)


@strawberry.type
class ModelPayload:
    model: Model | None = described("The active model now, or for `setChallenger` the challenger.")
    errors: list[Problem]


@strawberry.type
class TrainingPayload:
    training: Training | None
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(list[Model], "The newest first.")
    async def models(self, info: Info, first: int = 20) -> list[domain.Model]:
        return await models.models(info.context, first)

    @serves(Model | None)
    async def model(self, info: Info, id: strawberry.ID) -> domain.Model | None:
        return await models.model(info.context, read_serial(id))

    @serves(Model | None, "The model that scores transactions now, if any does.")
    async def active_model(self, info: Info) -> domain.Model | None:
        return await models.model(info.context, None)

    @serves(Model | None, "The model that scores transactions in shadow now, if any does.")
    async def challenger_model(self, info: Info) -> domain.Model | None:
        return await models.challenger(info.context)

    @serves(list[Training], "The newest first.")
    async def trainings(self, info: Info, first: int = 20) -> list[domain.Training]:
        return await models.trainings(info.context, first)

    @serves(Training | None)
    async def training(self, info: Info, id: strawberry.ID) -> domain.Training | None:
        return next(iter(await models.trainings(info.context, 1, read_serial(id))), None)


@strawberry.type
class Mutation:
    @serves(
        TrainingPayload,
        "Starts to train a model on the stored labels: by default, those of the 90 days up to the latest "
        "fraud that is at least 7 days old. `features` adds numbers or conditions in the rule language, such "
        "as `attributes.age`, and `texts` adds texts to learn the risks of, such as `attributes.channel`. "
        "With `challenge` it becomes the challenger, and is not activated. A model that is no better than "
        "chance is never put to use.",
    )
    async def train_model(
        self,
        info: Info,
        start: Annotated[datetime | None, strawberry.argument(name="from")] = None,
        to: datetime | None = None,
        features: list[str] | None = None,
        activate: bool = True,
        texts: list[str] | None = None,
        challenge: bool = False,
    ) -> models.TrainingPayload:
        author, extras, extra_texts = info.context.caller.name, tuple(features or ()), tuple(texts or ())
        recipe = domain.Recipe(author, start, to, extras, activate, extra_texts, challenge)
        return await models.start_training(info.context, recipe)

    @serves(ModelPayload, "From the next transaction on, every server scores with this model.")
    async def activate_model(self, info: Info, id: strawberry.ID) -> models.ModelPayload:
        return await models.activate(info.context, read_serial(id))

    @serves(ModelPayload, "Stops scoring.")
    async def deactivate_model(self, info: Info) -> models.ModelPayload:
        return await models.activate(info.context, None)

    @serves(
        ModelPayload,
        "From the next transaction on, this model scores in shadow, in place of any other challenger. Its "
        "scores are stored, and change no decision. Activating it ends the challenge.",
    )
    async def set_challenger(self, info: Info, id: strawberry.ID) -> models.ModelPayload:
        return await models.challenge(info.context, read_serial(id))

    @serves(ModelPayload, "Stops scoring in shadow.")
    async def clear_challenger(self, info: Info) -> models.ModelPayload:
        return await models.challenge(info.context, None)

    @serves(ModelPayload, "Undoes the latest activation or deactivation that still stands.")
    async def roll_back_model(self, info: Info) -> models.ModelPayload:
        return await models.roll_back(info.context)
