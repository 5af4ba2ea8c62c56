"""Runs release 0.1.0, taken from the repository's history, to make stores as its users have them."""

import json
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest

from tests.processes import environment

COMMIT = "9005f2f"
# With only the arguments that the release has.
SAVE_RULE = """mutation ($name: String!, $condition: String!, $action: Outcome!, $mode: RuleMode) {
    saveRule(name: $name, condition: $condition, action: $action, mode: $mode) { errors { message } } }"""

# All the commands run in one process, which spares each its start. It prints what each printed, as JSON.
_DRIVER = """
import asyncio, contextlib, io, json, sys
from datetime import datetime
from swipewatch.cli.main import app
from swipewatch.cli.store import ready_runtime
from swipewatch.db.retention import close_history, compress_old_chunks, drop_closed_history

async def keep_from(time):
    async with ready_runtime() as runtime:
        await close_history(runtime.db, datetime.fromisoformat(time))
        await drop_closed_history(runtime.db)
        await compress_old_chunks(runtime.db)

printed = []
for command in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.TextIOWrapper(output := io.BytesIO(), write_through=True)) as text:
        if command[0] == "keep-from":
            asyncio.run(keep_from(command[1]))
        else:
            assert not app(command, result_action="return_value"), (command, output.getvalue())
    printed.append(output.getvalue().decode())
print(json.dumps(printed))
"""


def run_released(settings, folder, commands):
    """Each command is the arguments of `swipewatch`, or ["keep-from", TIME] for a pass of retention."""
    archive = subprocess.run(
        ["git", "archive", COMMIT, "swipewatch"], cwd=Path(__file__).parents[1], capture_output=True
    )
    if archive.returncode:
        pytest.skip("the repository's history is not here")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder / "released", filter="data")
    done = subprocess.run(
        [sys.executable, "-c", _DRIVER],
        input=json.dumps(commands, default=str),
        cwd=folder / "released",
        env=environment(settings),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def query(document, **variables):
    return ["query", document, "--variables", json.dumps(variables)]
