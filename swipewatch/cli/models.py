"""`swipewatch train`, `swipewatch score` and `swipewatch export features`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from swipewatch.cli.export import write_frames
from swipewatch.cli.output import progress_bar
from swipewatch.cli.store import CALLER, ready_runtime
from swipewatch.detect.model import offline, training
from swipewatch.detect.model.features import with_extras
from swipewatch.domain.models import Model, Recipe
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import ALWAYS, EARLIEST, LATEST, Span
from swipewatch.resolvers.models import checked
from swipewatch.resolvers.paging import read_serial

From = Annotated[datetime | None, Parameter(name="--from")]
Features = Annotated[tuple[str, ...], Parameter(name="--feature")]

_SHOWN_FEATURES = 5


async def train(
    *,
    start: From = None,
    to: datetime | None = None,
    extras: Features = (),
    texts: Annotated[tuple[str, ...], Parameter(name="--text")] = (),
    inactive: bool = False,
    challenge: bool = False,
) -> int:
    """Fit a model on the stored labels, test it on the last of its days, and make it the active one.

    Args:
        start: The first moment to learn from, in UTC unless it has an offset. Default: 90 days before --to.
        to: Exclusive. Default: the end of the day of the latest fraud that is at least 7 days old.
        extras: A number or a condition in the rule language, to learn from beside the built-in features.
        texts: A text, such as attributes.channel, to learn the risk of each value of.
        inactive: Keep the model, and don't activate it.
        challenge: Have it score in shadow beside the active model, and don't activate it.
    """
    recipe = checked(Recipe(CALLER.name, _utc(start), _utc(to), extras, not inactive, texts, challenge))
    async with ready_runtime() as runtime:
        with progress_bar(counting=False) as bar:
            task = bar.add_task("counting labels", total=1)

            async def progress(share: float, stage: str) -> None:
                bar.update(task, completed=share, description=stage)

            model = await training.train(runtime.db, recipe, progress)
    print(_summary(model))
    return 0 if model.report.beats_chance else 1


async def score(*, start: From = None, to: datetime | None = None, model: str | None = None) -> None:
    """Print CSV of id,score: each stored transaction's chance of fraud, from 0 to 100, with no hindsight.

    Args:
        start: Inclusive, in UTC unless it has an offset.
        to: Exclusive.
        model: A model's id. Default: the active one.
    """
    async with ready_runtime() as runtime:
        scorer = await offline.scorer(runtime.db, None if model is None else read_serial(model))
        await write_frames(offline.scores(runtime.db, scorer, _span(start, to)), offline.SCORES, None)


async def features(
    file: Path | None = None, /, *, start: From = None, to: datetime | None = None, extras: Features = ()
) -> None:
    """Write each stored transaction's features, as they stood when it occurred, and its label as it is now.

    Args:
        file: Ends with .parquet or .csv, and must not exist yet. Default: CSV on standard output.
        start: Inclusive, in UTC unless it has an offset.
        to: Exclusive.
        extras: A number or a condition in the rule language, to write beside the built-in features.
    """
    chosen = with_extras(extras)
    async with ready_runtime() as runtime:
        frames = offline.feature_frames(runtime.db, chosen, _span(start, to))
        await write_frames(frames, offline.feature_schema(chosen), file)


def _utc(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def _span(start: datetime | None, end: datetime | None) -> Span:
    if (span := Span(_utc(start) or EARLIEST, _utc(end) or LATEST) & ALWAYS).empty:
        raise Refusal(f"--from must be before --to, and times run from {EARLIEST.year} to {LATEST.year - 1}")
    return span


def _summary(model: Model) -> str:
    report, ranked = model.report, sorted(model.importance, key=lambda each: -each.share)
    return "\n".join(
        [
            f"Learned from {model.transaction_count:,} transactions, {model.fraud_count:,} of them fraud, "
            f"from {model.start:%F} to {model.end:%F}.",
            f"On the days from {report.held_out_from:%F}, held out: ROC AUC {report.roc_auc:.3f}, "
            f"average precision {report.average_precision:.3f}.",
            *(f"{each.share:5.0%}  {each.feature.description}" for each in ranked[:_SHOWN_FEATURES]),
            f"The result: {model.verdict}.",
        ]
    )
