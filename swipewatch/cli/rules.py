"""`swipewatch rules`."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO, TextIOWrapper
from pathlib import Path

from cyclopts import App

from swipewatch.cli.output import new_file, printable, tell
from swipewatch.cli.store import CALLER, read_settings, ready_runtime
from swipewatch.domain.problems import Refusal, about
from swipewatch.domain.rules import Backtest
from swipewatch.domain.time import parse_duration
from swipewatch.resolvers.runtime import Runtime
from swipewatch.rules_file import backtests
from swipewatch.rules_file.document import FileFaults
from swipewatch.rules_file.file import EMPTY, RulesFile
from swipewatch.rules_file.section import Change, Others
from swipewatch.schema.saved_filters import tidied
from swipewatch.settings import Settings

MAX_FILE_BYTES = 4 * 2**20

app = App(name="rules", help="Keep rules, their lists, their tests and monitors in one file.")


@app.command
async def export(file: Path | None = None, /, *, update: bool = False) -> None:
    """Write the store's rules, small lists and monitors as YAML.

    Args:
        file: Default: standard output.
        update: Bring an existing file up to date with the store, keeping its tests and comments.
    """
    text = _starting_text(file, update)
    with _reporting(file):
        async with ready_runtime() as runtime:
            text = await RulesFile(text, runtime.settings, tidied).updated(runtime.db)
    if file is None:
        sys.stdout.buffer.write(text.encode())
    else:
        with new_file(file, replacing=update) as draft:
            draft.write_text(text, "utf-8")


@app.command
def test(file: Path, /) -> None:
    """Check a rules file and run its tests. It needs no server, database or key."""
    with _reporting(file):
        rules_file = _tested(_read(file), read_settings())
    rules, tests = len(rules_file.rules.rules), len(rules_file.tests)
    print(f"{_counted(rules, 'rule')} checked, {_counted(tests, 'test')} passed.")


@app.command
async def apply(
    file: Path, /, *, dry_run: bool = False, others: Others | None = None, last: str = "30d"
) -> None:
    """Make the store's rules, lists and monitors those of a file, all at once or not at all. Its tests must
    pass.

    Args:
        file: As `rules export` writes it.
        dry_run: Change nothing. Show the difference, and backtest each rule that would change.
        others: What to do with stored rules and monitors that the file lacks. If there are any, this must be
            given.
        last: How much of the latest history the backtests cover.
    """
    with about("--last"):
        length = parse_duration(last)
    text = _read(file)
    with _reporting(file):
        async with ready_runtime() as runtime:
            rules_file = _tested(text, runtime.settings)
            if dry_run:
                _show(changes := await rules_file.plan(runtime.db, others))
                await _show_backtests(runtime, rules_file, changes, length)
            else:
                _show(changes := await rules_file.apply(runtime.db, others, CALLER.name))
    summary = _counted(len(changes), "change")
    print(f"{summary} {'to apply' if dry_run else 'applied'}." if changes else "The store matches the file.")


def _starting_text(file: Path | None, update: bool) -> str:
    if update and file is None:
        raise Refusal("--update needs the file to update")
    if file is None or not file.exists():
        return EMPTY
    if not update:
        raise Refusal(f"{file} exists: give --update to replace its rules and lists with the store's")
    return _read(file)


def _read(file: Path) -> str:
    with file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Refusal(
            f"{file} is over the limit of {MAX_FILE_BYTES // 2**20} MiB: make its large lists external"
        )
    try:
        # YAML's encodings are JSON's.
        return TextIOWrapper(BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        raise Refusal(f"{file} is not Unicode text: save it as UTF-8") from None


def _tested(text: str, settings: Settings) -> RulesFile:
    rules_file = RulesFile(text, settings, tidied)
    if failures := list(rules_file.failures()):
        raise FileFaults(failures)
    return rules_file


@contextmanager
def _reporting(file: Path | None) -> Iterator[None]:
    """Prints each fault as compilers do, so that an editor or a CI system can link to its line."""
    try:
        yield
    except FileFaults as found:
        for line, message in found.faults:
            tell(f"{file}:{line}: {message}")
        raise Refusal(f"{_counted(len(found.faults), 'error')} in {file}. Nothing was changed.") from None


def _show(changes: Iterable[Change]) -> None:
    for verb, kind, name, details in changes:
        _print_block(f'{verb.capitalize()} {kind} "{name}"', details)


async def _show_backtests(
    runtime: Runtime, file: RulesFile, changes: list[Change], length: timedelta
) -> None:
    if not changes:
        return
    if (span := await backtests.latest_span(runtime.db, length)) is None:
        print("The store has no transactions to backtest on.\n")
        return
    async for rule, before, after in backtests.comparisons(runtime.db, runtime.secret, file, changes, span):
        results = {"now": before, "with the file": after}
        lines = [f"{when}: {_described(result)}" for when, result in results.items() if result is not None]
        if isinstance(latest := after or before, Backtest):
            lines += (f"Note: {caveat.message}" for caveat in latest.caveats)
        _print_block(f'Backtest of "{rule}", from {span.start:%F %R} UTC', lines)


def _described(result: Backtest | Refusal) -> str:
    if isinstance(result, Refusal):
        return f"no backtest, since {result}"
    figures = [f"hits {result.hit_count:,} of {_counted(result.transaction_count, 'transaction')}"]
    if result.fraud_count:
        figures.append(f"catches {result.caught_count:,} of {_counted(result.fraud_count, 'fraud')}")
        figures += [] if result.precision is None else [f"precision {result.precision:.1%}"]
    return ", ".join(figures)


def _print_block(title: str, lines: Iterable[str]) -> None:
    print(printable("\n".join([title, *lines]).replace("\n", "\n  ")), end="\n\n", flush=True)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
