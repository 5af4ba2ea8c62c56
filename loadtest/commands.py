"""Stores that a measurement reaches only through the `swipewatch` command, such as the Handbook's."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loadtest.report import progress
from loadtest.stores import PROGRAM

HANDBOOK_COLUMNS = {
    "id": "TRANSACTION_ID",
    "occurredAt": "TX_DATETIME",
    "card": "CUSTOMER_ID",
    "merchant": "TERMINAL_ID",
    "amount": "TX_AMOUNT",
    "label": "TX_FRAUD",
}
HANDBOOK_MAPS = [f"--map={field}={column}" for field, column in HANDBOOK_COLUMNS.items()]


@dataclass(frozen=True)
class Commands:
    data_dir: Path

    def run(self, *arguments: object) -> bytes:
        """No setting is inherited: a benchmark must never write to a store in real use."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SWIPEWATCH_")}
        command = [str(word) for word in (PROGRAM, *arguments)]
        return subprocess.check_output(command, env=inherited | {"SWIPEWATCH_DATA_DIR": str(self.data_dir)})

    def ask(self, document: str, **variables: object) -> Any:
        return json.loads(self.run("query", document, "--variables", json.dumps(variables, default=str)))[
            "data"
        ]


@contextmanager
def commands_in(folder: Path | None) -> Iterator[Commands]:
    """With no folder, in one that is thrown away."""
    with TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        yield Commands(folder or Path(scratch, "data"))


@contextmanager
def handbook_store(file: Path, folder: Path | None) -> Iterator[Commands]:
    """A label is known 7 days after its transaction. A folder that exists is taken to hold the import."""
    with commands_in(folder) as store:
        if not store.data_dir.exists():
            with progress("Importing"):
                store.run("import", file, "--label-delay=7d", *HANDBOOK_MAPS)
        yield store
