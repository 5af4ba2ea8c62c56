"""`import`, `undo-import`, `export` and `replay`, as they are typed."""

import json
import re
import shlex
import time
from pathlib import Path

import pytest

from swipewatch.cli.file_options import FileOptions
from swipewatch.cli.main import app
from swipewatch.domain.imports import ImportKind
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.reader import open_file
from swipewatch.ingest.files.replaying import replay
from tests.databases import rolled_up, run_sql

CSV = "id,date,amount,card\na,2024-03-14 10:00,1.50,t\nb,2024-03-14 10:01,oops,t\nc,2024-03-14 10:02,3.00,t\n"
RULE = """mutation {
    saveRule(name: "again", condition: "count(by=card, over='1h') > 1", action: BLOCK, mode: LIVE) {
        errors { code } } }"""


def test_a_rejected_row_is_exported_repaired_and_imported_and_the_import_undone(cli, settings):
    first = cli("import", "-", "--json", input=CSV)
    assert (first.returncode, json.loads(first.stdout)) == (
        1,
        {"recorded": 2, "duplicates": 0, "rejected": 1, "skipped": 0, "imports": [1]},
    )
    assert 'line 3, column "amount": "oops" is not a number' in first.stderr

    repaired = cli("export", "rejected", "--import", 1).stdout.replace("oops", "2.00")
    second = cli("import", "-", input=repaired)
    assert (second.returncode, second.stdout) == (0, "1 recorded, 0 duplicates, 0 rejected, 0 skipped\n")

    assert cli("undo-import", 1).stdout.startswith("2 rows taken back")
    assert run_sql(settings, "SELECT id, attributes FROM transactions") == [("b", None)]
    assert rolled_up(settings) == {1}


def test_doubt_about_one_file_keeps_all_from_being_loaded(cli, settings, tmp_path):
    (tmp_path / "vague.csv").write_text("date,amount\n01/02/2024,1")
    done = cli("import", "-", tmp_path / "vague.csv", input=CSV)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch("swipewatch: vague.csv needs a hint: .*--date-format.*\n", done.stderr)
    assert run_sql(settings, "SELECT count(*) FROM imports") == [(0,)]


def test_a_row_in_two_files_is_one_purchase_unless_they_are_joined(cli, tmp_path):
    files = [tmp_path / "early.csv", tmp_path / "late.csv"]
    for file in files:
        file.write_text("date,amount,merchant\n2024-03-14,2.80,Tram")
    for join, recorded in ((False, 1), (True, 1), (True, 0)):
        done = cli("import", *files, "--json", *["--join"] * join)
        assert (json.loads(done.stdout)["recorded"], "--join" in done.stderr) == (recorded, not join)

    assert "another file or a live sender has them too: 1" in cli("undo-import", 1).stderr


def test_a_dry_run_shows_the_rows_and_needs_no_database(cli):
    done = cli(
        "import",
        "-",
        "--dry-run",
        input=CSV.replace(",t\n", ",4111111111111111\n"),
        database_url="postgresql:///absent",
    )
    assert json.loads(done.stdout.splitlines()[0]) == {
        "id": "a",
        "occurredAt": "2024-03-14T10:00:00Z",
        "amount": "1.5000",
        "currency": "USD",
        "card": "411111******1111",
        "network": "VISA",
    }
    assert re.search(
        r"(?s)occurredAt +<- date.*Assumed: Amounts that name no currency are in USD", done.stderr
    )


@pytest.mark.parametrize(
    "given",
    [
        {"map": ["amount"]},
        {"currency": "euro"},
        {"time_zone": "Mars"},
        {"label_delay": "7"},
        {"separator": "ab"},
        {"encoding": "rot13"},
        {"encoding": "\0"},
        {"map": ["id=a", "id=b"]},
        {"start": "soon"},
        {"status": ["held"]},
    ],
)
def test_a_faulty_option_is_named(given):
    with pytest.raises(Refusal, match=f"^--{next(iter(given)).replace('_', '-')}: "):
        FileOptions(**given).read("USD")


async def test_a_replay_is_decided(cli, ask):
    await ask(RULE)
    done = cli("replay", "-", input=CSV)
    assert done.stdout == (
        "2 recorded, 0 duplicates, 1 rejected, 0 skipped, 1 allowed, 0 challenged, 0 reviewed, 1 blocked\n"
    )


async def test_a_paced_replay_keeps_the_gaps(runtime, tmp_path):
    (tmp_path / "file.csv").write_text(CSV)
    bursts, began = [], time.time()
    with open_file(tmp_path / "file.csv", ImportKind.TRANSACTIONS, Options(), "USD") as reader:
        await replay(runtime.db, runtime.writer, reader, bursts.extend, speed=600, now=True)
    first, last = (receipt.stored.occurred_at.timestamp() for receipt in bursts)
    assert began <= first
    assert began + 0.2 <= last


def test_the_manual_s_commands_are_understood():
    manual = (Path(__file__).parents[2] / "docs/ingest.md").read_text().replace("\\\n", "")
    commands = re.findall(r"(?m)^swipewatch (.*)$", manual)
    assert len(commands) > 5
    for command in commands:
        app.parse_args(shlex.split(command, comments=True), exit_on_error=False)
