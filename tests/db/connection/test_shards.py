"""A shard that moves spoils the snapshots that are open, and no request may fail for it."""

import ast
import re
import traceback
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

import swipewatch
from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.domain.problems import ShardMoved
from tests.detect.rule_calls import save_rule
from tests.factories import sent
from tests.ingest.files.samples import load, saved

SOURCE = Path(swipewatch.__file__).parent
OPENS_A_SNAPSHOT = re.compile(r"\b(snapshot|moment|reading|rehearsing)\(")
MARKS = {"despite_moves", "asynccontextmanager"}
REPEATED_FROM_OUTSIDE = {
    "db/reports/pages.py": {"_from_copy"},  # By `run_report`.
    "detect/warming.py": {"_check", "_replace"},  # A background job.
    "detect/windows/offline/history.py": {"scan"},  # A generator. Training repeats it.
    "ingest/writer.py": {"_prepare"},  # With a new decider.
}


@pytest.fixture
def spoilt(monkeypatch):
    """Spoils the first snapshot that each chain of calls opens, and collects those chains."""
    seen = set()

    def spoiling(open_snapshot):
        @asynccontextmanager
        async def spoilt_once(*args, **kwargs):
            stack = [frame for frame in traceback.extract_stack() if frame.name != "repeated"]
            calls = tuple((frame.filename, frame.lineno) for frame in stack if str(SOURCE) in frame.filename)
            async with open_snapshot(*args, **kwargs) as connection:
                yield connection
                if calls not in seen:
                    seen.add(calls)
                    raise ShardMoved

        return spoilt_once

    for name in "snapshot", "moment":
        monkeypatch.setattr(Database, name, spoiling(getattr(Database, name)))
    return seen


async def test_mutations_and_their_payloads_outlast_a_move(ask, record, spoilt):
    await save_rule(ask, "any", "amount > 0")
    await record(*(sent(id=card, card=card, merchant=card) for card in "ab"))
    dismissal = await ask('mutation { dismissAlerts(where: {merchant: ["b"]}) { dismissedCount } }')
    assert dismissal == {"dismissAlerts": {"dismissedCount": 1}}
    closing = await ask("""mutation { closeCase(id: 1, label: FRAUD) {
        case { state alerts { nodes { transaction { id label } } } } } }""")
    assert closing["closeCase"]["case"] == {
        "state": "CLOSED",
        "alerts": {"nodes": [{"transaction": {"id": "a", "label": "FRAUD"}}]},
    }
    assert len(spoilt) >= 3


async def test_an_undo_outlasts_a_move(ask, db, tmp_path, spoilt):
    done = await load(db, saved(tmp_path, "date,amount,merchant\n2024-01-15,4.50,Cafe"))
    undo = "mutation ($id: ID!) { undoImport(id: $id) { removedCount errors { code } } }"
    assert await ask(undo, {"id": done.import_id}) == {"undoImport": {"removedCount": 1, "errors": []}}
    assert spoilt


async def test_a_read_whose_shards_keep_moving_is_refused_after_a_few_tries():
    tries = []

    @despite_moves
    async def read():
        tries.append(1)
        raise ShardMoved

    with pytest.raises(ShardMoved):
        await read()
    assert 1 < len(tries) < 10


def test_every_function_that_opens_a_snapshot_is_repeated():
    unmarked = {}
    for path in SOURCE.rglob("*.py"):
        if path.is_relative_to(SOURCE / "cli/demo") or not OPENS_A_SNAPSHOT.search(text := path.read_text()):
            continue
        for function in ast.walk(ast.parse(text)):
            if isinstance(function, ast.AsyncFunctionDef):
                opened = [ast.unparse(node) for node in ast.walk(function) if isinstance(node, ast.withitem)]
                is_marked = not MARKS.isdisjoint(map(ast.unparse, function.decorator_list))
                if any(map(OPENS_A_SNAPSHOT.search, opened)) and not is_marked:
                    unmarked.setdefault(str(path.relative_to(SOURCE)), set()).add(function.name)
    assert unmarked == REPEATED_FROM_OUTSIDE
