"""The copy is a cache: whatever happens to it or to the store, answers stay right, and it comes back."""

import asyncio
import os
import shutil
import signal
import socket
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import pytest

from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.db.columnar import client
from swipewatch.db.columnar.file import CopyFile
from swipewatch.db.columnar.folders import LOCK
from swipewatch.db.columnar.follower import Follower
from swipewatch.locks import is_held
from tests.engines import copy_pid, in_the_copy
from tests.factories import sent

pytestmark = [in_the_copy, pytest.mark.limits(copy_step_rows=3)]

BY_CARD = """query ($where: TransactionFilter) {
    activity(where: $where) { groups(by: [CARD]) { nodes { key metrics { count } } } } }"""


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


@pytest.fixture
def copy(runtime):
    return runtime.db.copy


@pytest.fixture
def counts(ask, copy):
    """Asks until the copy answers. Every answer on the way must be the expected one too."""

    async def counts(expected, **where):
        async def from_the_copy():
            before = copy.answered
            groups = (await ask(BY_CARD, {"where": where}))["activity"]["groups"]["nodes"]
            assert {group["key"][0]: group["metrics"]["count"] for group in groups} == expected
            return copy.answered > before

        await until(from_the_copy)

    return counts


@pytest.fixture
async def built(record, counts):
    await record(
        *(sent(card=card, occurredAt=f"2024-03-0{day}T12:00:00Z") for day, card in enumerate("aabbbcd", 1))
    )
    await counts({"a": 2, "b": 3, "c": 1, "d": 1})


async def kill(copy):
    os.kill(copy_pid(copy.folder), signal.SIGKILL)
    await until(lambda: asyncio.to_thread(lambda: not is_held(copy.folder / LOCK)))


def files(copy):
    return [path for path in copy.folder.rglob("*") if path.is_file()]


linux = pytest.mark.skipif(not hasattr(socket, "SO_PEERCRED"), reason="finds the process by its socket")


@linux
async def test_it_is_private_and_goes_on_after_a_kill_damage_or_deletion(built, copy, record, counts):
    assert {path.stat().st_mode & 0o077 for path in [copy.folder, *files(copy)]} == {0}
    await kill(copy)
    await record(sent(card="e"))
    await counts({"a": 2, "b": 3, "c": 1, "d": 1, "e": 1})
    await kill(copy)
    for path in files(copy):
        path.write_bytes(os.urandom(path.stat().st_size))
    await counts({"a": 2, "b": 3, "c": 1, "d": 1, "e": 1})
    shutil.rmtree(copy.folder)
    await counts({"a": 2, "b": 3, "c": 1, "d": 1, "e": 1})


@linux
@pytest.mark.parametrize("lost", ["a row", "a label"])
async def test_it_forgets_what_a_restore_took_from_the_store(built, copy, runtime, ask, record, counts, lost):
    (last,) = await runtime.db.fetch("SELECT id FROM transactions WHERE card = 'd'")
    await ask(
        "mutation ($id: ID!) { labelTransactions(ids: [$id], label: FRAUD) { errors { code } } }", dict(last)
    )
    await record(sent(card="e", label="FRAUD"))
    await counts({"d": 1, "e": 1}, label=["FRAUD"])
    await kill(copy)
    async with runtime.db.connection() as connection:
        await connection.execute(
            "DELETE FROM transactions WHERE card = 'e';"
            "DELETE FROM ledger WHERE seq = (SELECT arrivals FROM store);"
            "UPDATE store SET arrivals = arrivals - 1"
            if lost == "a row"
            else "UPDATE transactions SET label = NULL WHERE card = 'd';"
            "UPDATE row_changes SET token = DEFAULT"
        )
    await record(sent(card="f", label="FRAUD"))
    await counts({"d" if lost == "a row" else "e": 1, "f": 1}, label=["FRAUD"])


async def test_rows_of_one_moment_are_copied_a_step_at_a_time(record, db, tmp_path):
    await record(*(sent() for _ in range(7)))
    (home := tmp_path / "home").mkdir()
    with closing(CopyFile(home / "rows.duckdb", 256)) as file:
        follower, last_seqs = Follower(db, file, home / "rows.csv"), []
        while not await follower.step():
            last_seqs.append(file.last_row()[0])
        assert last_seqs == [3, 6]
        with file.snapshot() as duck:
            assert duck.execute("SELECT list(seq) FROM transactions").fetchone() == ([1, 2, 3, 4, 5, 6, 7],)
            with pytest.raises(duckdb.PermissionException):
                duck.execute("FROM read_text($1)", [str(tmp_path / "outside")])


async def test_it_gets_back_the_days_that_a_restore_brings_back(built, runtime, counts):
    await close_history(runtime.db, datetime(2024, 3, 3, tzinfo=UTC))
    await counts({"b": 3, "c": 1, "d": 1}, **{"from": "2024-03-03T00:00:00Z"})
    await runtime.db.fetch("UPDATE store SET kept_from = 'epoch'")
    await counts({"a": 2, "b": 3, "c": 1, "d": 1})


def found_in(folder, secrets):
    try:
        contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    except FileNotFoundError:
        return found_in(folder, secrets)
    return {secret for secret in secrets if any(secret in each for each in contents)}


async def test_erasure_and_retention_leave_nothing_in_its_files(built, copy, runtime, ask, record, counts):
    secrets = [b"janedoe", b"her note", b"her device", b"her key", b"an old note"]
    await record(
        sent(
            account="janedoe",
            notes="her note",
            attributes={"a": "her device", "her key": {"b": 1}},
            occurredAt="2024-03-08T00:00:00Z",
        ),
        sent(notes="an old note", occurredAt="2024-01-01T00:00:00Z"),
    )
    await counts({"a": 2, "b": 3, "c": 1, "d": 1, None: 2})

    await ask('mutation { saveList(name: "l", items: ["only listed"]) { errors { code } } }')
    await counts({}, condition="account in lists.l")
    assert found_in(copy.folder, [*secrets, b"only listed"]) == set(secrets)
    await ask('mutation { eraseAccount(id: "janedoe") { errors { code } } }')
    await close_history(runtime.db, datetime(2024, 3, 3, tzinfo=UTC))
    await drop_closed_history(runtime.db)
    await until(lambda: asyncio.to_thread(lambda: not found_in(copy.folder, secrets)))
    await counts({"b": 3, "c": 1, "d": 1, None: 1}, **{"from": "2024-03-03T00:00:00Z"})


async def test_an_erasure_deletes_a_copy_that_no_process_follows(ask, record, runtime, settings):
    ((store_id,),) = await runtime.db.fetch("SELECT id::text FROM store")
    own, anothers = (settings.data_dir / "columnar" / "old-url" / f"{id}-1" for id in (store_id, "another"))
    for home in (own, anothers):
        home.mkdir(parents=True)
    await record(sent(account="janedoe"))
    await ask('mutation { eraseAccount(id: "janedoe") { errors { code } } }')
    assert (own.exists(), anothers.exists()) == (False, True)


@pytest.mark.limits(copy_spare_bytes=2**62)
async def test_it_gives_up_a_nearly_full_disk_and_waits_to_try_again(ask, record, copy, monkeypatch, capfd):
    monkeypatch.setattr(client, "_START_PAUSE_SECONDS", (0, 900))
    await record(sent(card="a"), sent(card="a"))
    for _ in range(3):
        (group,) = (await ask(BY_CARD))["activity"]["groups"]["nodes"]
        assert group == {"key": ["a"], "metrics": {"count": 2}}
    assert capfd.readouterr().err.count("its disk is nearly full") == 1
    assert [path.name for path in files(copy)] == [LOCK]


async def test_postgresql_answers_where_the_copy_has_no_place(ask, record, copy, tmp_path, caplog):
    (tmp_path / "file").touch()
    copy.folder = tmp_path / "file" / "columnar" / "copy"
    await record(sent(card="a"), sent(card="a"))
    for _ in range(2):
        assert (await ask(BY_CARD))["activity"]["groups"]["nodes"] == [
            {"key": ["a"], "metrics": {"count": 2}}
        ]
    assert caplog.text.count("nowhere for the columnar copy") == 1


def test_the_last_row_is_found_after_whole_row_groups_are_deleted(tmp_path):
    """Were it not, the follower would copy every row a second time."""
    with closing(CopyFile(tmp_path / "rows.duckdb", 256)) as file:
        fill = "INSERT INTO transactions (seq) FROM range($1, $2) ORDER BY hash(range)"
        with file.snapshot() as duck:
            duck.execute(fill, [1, 10])
            duck.execute(fill, [10, 400_000])
            duck.execute("COMMIT; DELETE FROM transactions WHERE seq >= 10")
        assert file.last_row()[0] == 9
