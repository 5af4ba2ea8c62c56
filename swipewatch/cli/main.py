"""The `swipewatch` command. A command's module is imported only when it runs, so that `--help` is quick."""

import gc
import signal
import sys
from importlib.metadata import version

from cyclopts import App, Parameter

from swipewatch.cli.arguments import check_arguments
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.programs import supply_openmp

COMMANDS = {
    "demo": ("demo.command:demo", "Serve simulated traffic, and print a signed-in link."),
    "serve": ("serve:serve", "Migrate the database and serve the API."),
    "query": ("query:query", "Run a GraphQL document and print the response."),
    "import": ("imports:import_files", "Load history, adjustments, labels, rates or names from files."),
    "undo-import": ("imports:undo_import", "Take back an import."),
    "replay": ("replay:replay", "Send a file as live traffic."),
    "export": ("export:app", "Write transactions, adjustments, rates or rejected rows as CSV or Parquet."),
    "simulate": ("simulate:simulate", "Write simulated transactions to a file."),
    "train": ("models:train", "Fit a fraud model on the stored labels, and activate it."),
    "score": ("models:score", "Print the model's score for stored transactions."),
    "consume": ("consume:consume", "Record and decide the transactions of a Kafka topic."),
    "rules": ("rules:app", "Keep rules, their lists and their tests in one file."),
    "set-currency": ("currency:set_currency", "Change the currency of billing amounts."),
    "keys": ("keys:app", "Create, list and revoke API keys."),
    "backup": ("backup:backup", "Write the whole store to a file."),
    "restore": ("backup:restore", "Load a backup into an empty store."),
}

app = App(
    name="swipewatch",
    help="A self-hosted GraphQL API for card-fraud monitoring.",
    version=lambda: version("swipewatch"),
    default_parameter=Parameter(negative=()),
)
for position, (name, (target, summary)) in enumerate(COMMANDS.items()):
    # The command that runs is imported anyway, and its docstring says more than the summary.
    brief = None if name in sys.argv[1:2] else summary
    app.command(f"swipewatch.cli.{target}", name=name, help=brief, sort_key=position)


def main() -> None:
    # SIGTERM unwinds a command as Ctrl-C does, so that it stops what it started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Loading the libraries makes many objects and little garbage, so collect it seldom.
    gc.set_threshold(100_000)
    try:
        check_arguments(sys.argv[1:])
        supply_openmp()
        app()
    except (Refusal, OSError) as error:
        sys.exit(" ".join(["swipewatch:", *map(str.strip, str(error).splitlines())]))
    finally:
        gc.freeze()  # Or the interpreter goes through them all once more as it exits.
