"""`swipewatch simulate`"""

from contextlib import ExitStack
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from swipewatch.cli.output import new_file, progress_bar
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, LATEST, Span
from swipewatch.simulator.files import write
from swipewatch.simulator.simulation import Simulation


def simulate(
    file: Path,
    /,
    *,
    days: int = 90,
    end: Annotated[date | None, Parameter(name="--to")] = None,
    per_day: int = Simulation.per_day,
    cards: int = Simulation.cards,
    merchants: int = Simulation.merchants,
    attacks_per_day: float | None = None,
    seed: int = Simulation.seed,
    adjustments: Path | None = None,
    rates: Path | None = None,
) -> None:
    """Write invented transactions, with planted fraud, to a file that `import` reads as it is.

    Args:
        file: Ends with .parquet, .csv or .ndjson. It must not exist yet.
        days: How many UTC days to cover.
        end: The day after the last. Default: today. Labels that would come later are left out.
        per_day: Transactions on an average day.
        cards: How many cards there are.
        merchants: How many merchants there are.
        attacks_per_day: Each is a few fraudulent transactions. Default: one for each 1,000 transactions.
        seed: The same seed and options give the same file.
        adjustments: Also write their clearings, refunds and the like to this file.
        rates: Also write the daily exchange rates to this file.
    """
    simulation = Simulation(seed, cards, merchants, per_day, attacks_per_day)
    until = datetime.combine(end or datetime.now(UTC).date(), time(), UTC)
    if until > LATEST or not 1 <= days <= (until - EARLIEST).days:
        raise Refusal(
            f"--days must be at least 1, and all must lie from {EARLIEST.year} to {LATEST.year - 1}"
        )
    span = Span(until - timedelta(days), until)
    outputs = [
        (file, "Simulating", simulation.frames(span, known_by=until)),
        (adjustments, "Adjusting", simulation.adjustments(span, span)),
        (rates, "Writing rates", iter([simulation.rates(span)])),
    ]
    with ExitStack() as stack:
        drafts = [
            (stack.enter_context(new_file(path)), title, frames) for path, title, frames in outputs if path
        ]
        with progress_bar() as bar:
            for draft, title, frames in drafts:
                write(bar.track(frames, days, description=title), draft)
