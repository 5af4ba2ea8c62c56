"""What an active model costs: the same batches, decided by the same rules, without it and with it.

python -m loadtest.model_speed
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import cyclopts

from loadtest.comparisons.writes import BATCH, RECORD
from loadtest.report import print_table, progress
from loadtest.rulebook import install, read_rulebook
from loadtest.samples import Json, new_transactions
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stores import DEFAULT_CHOICE, Choice, open_store, restoring

_ACTIVATE = "mutation ($id: ID!) { activateModel(id: $id) { errors { message } } }"
_SCORED = "SELECT count(score) FROM transactions WHERE occurred_at >= %s"
_DEACTIVATE = "mutation { deactivateModel { errors { message } } }"


def main(
    choice: Choice = DEFAULT_CHOICE, *, batches: int = 200, rules: Path | None = None, seed: int = 1
) -> None:
    """Each side starts a new server, whose windows are cold. The second half of its batches shows it warm.

    Args:
        batches: Of 1,000 transactions, sent one after another.
        rules: A file with a condition on each line.
        seed: Picks the transactions.
    """
    rulebook = read_rulebook(rules)
    lines: dict[str, list[float]] = {}
    with open_store(choice) as store:
        if not store.sql("SELECT id FROM models"):
            with progress("Training"):
                store.run("train", "--inactive", f"--from={store.year.end.date() - timedelta(days=21)}")
        [(model,)] = store.sql("SELECT max(id) FROM models")
        sent = new_transactions(store, seed, batches * BATCH)
        # The first round's figures are replaced: it alone pays for reading the rows' pages into memory.
        for name, switch in [("rules alone", _DEACTIVATE)] * 2 + [("rules and model", _ACTIVATE)]:
            with progress(name), restoring(store), serve(store) as server:
                install(rulebook, server, store, seed)
                try:
                    server.ask(switch, {"id": model})
                    if bool(server.ask("{ activeModel { id } }")["activeModel"]) != (switch is _ACTIVATE):
                        raise WrongAnswer(f"model {model} could not be activated")
                    first, *rest = (_send(server, sent, batch) for batch in range(batches))
                    [(scored,)] = store.sql(_SCORED, store.year.end)
                    if scored != (switch is _ACTIVATE) * batches * BATCH:
                        raise WrongAnswer(f"{scored:,} transactions were scored")
                finally:
                    server.ask(_DEACTIVATE)
                rates = [
                    BATCH * len(half) / sum(half) for half in (rest[: batches // 2], rest[batches // 2 :])
                ]
                lines[name] = [first, *rates, server.cpu_seconds(), server.peak_megabytes]
        print(f"{store.describe()}; {rulebook}")
    lines["ratio"] = [slowed / plain for plain, slowed in zip(*lines.values(), strict=True)]
    print_table(
        ["", "first batch, s", "first half, rows/s", "second half, rows/s", "server CPU, s", "peak MB"],
        ([name, *figures] for name, figures in lines.items()),
    )


def _send(server: Server, sent: list[Json], batch: int) -> float:
    """How many seconds it took."""
    now = datetime.now(UTC).isoformat()
    rows = [
        sent[place] | {"id": f"model-{place}", "occurredAt": now}
        for place in range(batch * BATCH, (batch + 1) * BATCH)
    ]
    response = server.post(RECORD, {"transactions": rows})
    if response.text.count('"RECORDED"') != BATCH:
        raise WrongAnswer(response.text[:200])
    return response.elapsed.total_seconds()


if __name__ == "__main__":
    cyclopts.run(main)
