"""How well five suggested rules do in a later month, and how long they take to learn.

    python -m loadtest.suggested_rules handbook path/to/handbook.parquet
    python -m loadtest.suggested_rules simulated

The rules are those of `suggestRules`, in a store with no live rule. `backtest` then judges them together.
"""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts
import polars as pl

from loadtest.commands import Commands, commands_in, handbook_store
from loadtest.report import print_table, progress
from swipewatch.domain.time import Span
from swipewatch.simulator.simulation import LONGEST_LABEL_DELAY, Simulation

NEEDED_F1, MOST_SECONDS = 0.72, 60
MONTH = timedelta(days=30)

_SUGGEST = "query ($to: DateTime) { suggestRules(where: {to: $to}, first: 5) { condition } }"
_BACKTEST = """query ($condition: String!, $where: TransactionFilter) {
    backtest(condition: $condition, where: $where) { hitCount caughtCount fraudCount precision recall } }"""

app = cyclopts.App()


@app.command
def handbook(file: Path, /, *, tuning: bool = False, folder: Path | None = None) -> int:
    """Learns before 2018-08-25, and is judged on September. Exits with 1 if it is too slow or falls short.

    Args:
        file: The Fraud Detection Handbook's simulated transactions, joined into one Parquet file.
        tuning: Do both 38 days earlier, so that the judged month ends before 2018-08-25.
        folder: A data folder to keep, so that the next run needs no import. `handbook_model` can share it.
    """
    until = datetime(2018, 8, 25, tzinfo=UTC) - tuning * timedelta(days=38)
    with handbook_store(file, folder) as store:
        condition, seconds = _learn(store, until)
        month = until + timedelta(days=7)
        f1 = _judge(store, condition, Span(month, month + MONTH), [])
    return int(f1 < NEEDED_F1 or seconds > MOST_SECONDS)


@app.command
def simulated(*, seed: int = 1, per_day: int = 3_000, folder: Path | None = None) -> None:
    """Learns from 90 days, waits for their labels, and is judged on the next 30, by kind of fraud too.

    Args:
        seed: Picks the cards, the merchants and their traffic.
        per_day: Transactions.
        folder: A data folder to keep, so that the next run with these options needs no import.
    """
    simulation = Simulation(seed, cards=10_000, merchants=1_000, per_day=per_day)
    start = datetime(2025, 1, 1, tzinfo=UTC)
    until = start + 3 * MONTH
    month = Span(until + LONGEST_LABEL_DELAY, until + LONGEST_LABEL_DELAY + MONTH)
    kinds = simulation.attacks(month)
    with commands_in(folder) as store, TemporaryDirectory() as scratch:
        if not store.data_dir.exists():
            # The judged month's frauds are tagged with their kind. No suggestion can read a tag.
            kind = pl.col("id").replace_strict(kinds, default=None)
            rows = pl.concat(simulation.frames(Span(start, month.end)))
            file = Path(scratch, "history.parquet")
            rows.with_columns(tags=pl.when(kind.is_not_null()).then(pl.concat_list(kind))).write_parquet(file)
            with progress("Importing"):
                store.run("import", file)
        _judge(store, _learn(store, until)[0], month, sorted(set(kinds.values())))


def _learn(store: Commands, until: datetime) -> tuple[str, float]:
    """The rules as one condition, and the seconds that the whole command took."""
    began = time.perf_counter()
    conditions = [each["condition"] for each in store.ask(_SUGGEST, to=until.isoformat())["suggestRules"]]
    seconds = time.perf_counter() - began
    print(f"Learned before {until:%F} in {seconds:.0f} s:", *conditions, sep="\n  ", flush=True)
    return " or ".join(f"({condition})" for condition in conditions), seconds


def _judge(store: Commands, condition: str, month: Span, kinds: list[str]) -> float:
    """Returns the F1 score."""

    def backtest(**only: object) -> dict[str, float]:
        where = {"from": month.start.isoformat(), "to": month.end.isoformat(), **only}
        return dict(store.ask(_BACKTEST, condition=condition, where=where)["backtest"])

    whole, parts = backtest(), {kind: backtest(tag=[kind]) for kind in kinds}
    f1 = 2 * whole["caughtCount"] / (whole["hitCount"] + whole["fraudCount"])
    print_table(
        [f"from {month.start:%F}", "frauds", "recall", "precision", "F1"],
        [
            ["all", whole["fraudCount"], whole["recall"], whole["precision"], f1],
            *([kind, part["fraudCount"], part["recall"], None, None] for kind, part in parts.items()),
        ],
    )
    return f1


if __name__ == "__main__":
    app()
