"""The Fraud Detection Handbook's protocol, through `swipewatch import`, `train` and `score`.

    python -m loadtest.handbook_model path/to/handbook.parquet

The data and the protocol are those of Le Borgne, Siblini, Lebichot and Bontempi. A label is known 7 days
after its transaction. A fold trains on 7 days, skips 7, and tests on the next 7.
"""

import time
from datetime import date, timedelta
from pathlib import Path

import cyclopts
import numpy as np
import polars as pl

from loadtest.commands import HANDBOOK_COLUMNS, Commands, handbook_store
from loadtest.report import print_table, progress
from swipewatch.detect.model.evaluation import Outcomes

WEEK = timedelta(days=7)
TEST_FOLDS = [date(2018, 7, 25) + WEEK * fold for fold in range(4)]
# These end before the first test fold begins. Choose features and settings on them alone.
TUNING_FOLDS = [date(2018, 5, 30) + WEEK * fold for fold in range(6)]
BOOKS_BEST = (0.879, 0.687, 0.305)
NEEDED = (0.879, 0.74, 0.305)


def main(file: Path, /, *, tuning: bool = False, folder: Path | None = None) -> int:
    """Exits with 1 if a mean falls short.

    Args:
        file: The book's simulated transactions, joined into one Parquet file.
        tuning: Run the weeks before 2018-07-25 in place of the test folds.
        folder: A data folder to keep, so that the next run needs no import.
    """
    with handbook_store(file, folder) as store:
        truth = (
            pl.read_parquet(file).select(**HANDBOOK_COLUMNS).with_columns(day=pl.col("occurredAt").dt.date())
        )
        folds = {start: _fold(store, truth, start) for start in (TUNING_FOLDS if tuning else TEST_FOLDS)}

    means = np.mean([figures[:3] for figures in folds.values()], axis=0)
    print_table(
        [
            "training from",
            "ROC AUC",
            "average precision",
            "card precision at 100",
            "rows",
            "frauds",
            "train, s",
        ],
        [
            *([start, *figures] for start, figures in folds.items()),
            ["mean", *means.tolist(), "", "", ""],
            ["the book's best", *BOOKS_BEST, "", "", ""],
        ],
    )
    return int((means < NEEDED).any())


def _fold(store: Commands, truth: pl.DataFrame, start: date) -> list[float]:
    with progress(f"Fold from {start}"):
        began = time.perf_counter()
        store.run("train", f"--from={start}", f"--to={start + WEEK}")
        seconds = time.perf_counter() - began
        scores = pl.read_csv(store.run("score", f"--from={start + 2 * WEEK}", f"--to={start + 3 * WEEK}"))
    day = pl.col("day")
    first_frauds = truth.filter(day >= start, label=1).group_by("card").agg(first=day.min())
    # A card is left out once a fraud on it is known, since a bank would have blocked it.
    tested = (
        truth.filter(day.is_between(start + 2 * WEEK, start + 3 * WEEK, closed="left"))
        .join(first_frauds, on="card", how="left", maintain_order="left")
        .filter((pl.col("first") + WEEK >= day).fill_null(True))
        .join(scores, on="id", how="left", maintain_order="left", validate="1:1")
    )
    assert not tested["score"].has_nulls(), "a transaction was not scored"
    columns = tested.select("score", day.cast(pl.Int64), "card", "amount", fraud=pl.col("label") == 1)
    arrays = {column.name: column.to_numpy() for column in columns}
    outcomes = Outcomes(**arrays, currency=np.full(len(tested), "USD"))
    precision = outcomes.card_precision(100) or 0
    return [
        outcomes.roc_auc(),
        outcomes.average_precision(),
        precision,
        len(tested),
        int(outcomes.fraud.sum()),
        seconds,
    ]


if __name__ == "__main__":
    cyclopts.run(main)
