"""`swipewatch replay`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from swipewatch.cli.file_options import FileOptions, show_counts, show_mapping, show_unstored_rows
from swipewatch.cli.output import progress_bar
from swipewatch.cli.store import read_settings, ready_runtime
from swipewatch.domain.imports import ImportKind
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Outcome, Receipt, ReceiptState
from swipewatch.ingest.files import replaying
from swipewatch.ingest.files.reader import open_file

_OUTCOMES = {
    Outcome.ALLOW: "allowed",
    Outcome.CHALLENGE: "challenged",
    Outcome.REVIEW: "reviewed",
    Outcome.BLOCK: "blocked",
}


async def replay(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    speed: float | None = None,
    now: bool = False,
    given: FileOptions = FileOptions(),  # noqa: B008
    json: bool = False,
) -> int:
    """Send a file as live traffic, in the file's order: each row is decided, and may raise an alert.

    Args:
        file: Any file that `import` reads.
        speed: Keep the gaps between the rows, this many times faster. Default: no gaps.
        now: Give each row the time at which it is sent, and no label, so that live views show it.
        json: Print the counts as JSON.
    """
    if speed is not None and not speed > 0:
        raise Refusal("--speed must be above 0: 1 is real time, and 60 plays an hour in a minute")
    outcomes = Counter[Outcome | None]()
    currency = read_settings().currency
    with open_file(file, ImportKind.TRANSACTIONS, given.read(currency), currency) as opened:
        show_mapping(opened)
        async with ready_runtime() as runtime:
            with progress_bar() as bar:
                task = bar.add_task("Replaying", total=opened.scan.rows)

                def count(receipts: list[Receipt]) -> None:
                    outcomes.update(
                        r.stored.outcome for r in receipts if r.stored and r.state is ReceiptState.RECORDED
                    )
                    bar.advance(task, len(receipts))

                summary = await replaying.replay(
                    runtime.db, runtime.writer, opened, count, speed=speed, now=now
                )
    show_unstored_rows(summary)
    show_counts(
        summary.counts() | {name: outcomes[outcome] for outcome, name in _OUTCOMES.items()}, json=json
    )
    return 1 if summary.rejected else 0
