"""Restores onto Citus that are cut short, or that come from another release."""

from unittest.mock import Mock
from zipfile import ZipFile

import pytest

from swipewatch.cli.backup import _tools
from swipewatch.db.admin import backup, sharded_backup
from swipewatch.db.admin.backends import IN_USE
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.upgrade import open_store
from tests.databases import run_sql


@pytest.fixture
def archive(db, settings, tmp_path):
    if not db.backend.has_shards:
        pytest.skip("the tests' database is not a Citus coordinator")
    backup.dump(settings, _tools, tmp_path / "backup")
    return tmp_path / "backup"


def test_a_restore_that_is_killed_once_its_rows_are_in_is_still_distributed(
    archive, blank_settings, monkeypatch
):
    load_rows = sharded_backup.load_rows
    killed = Mock(side_effect=InterruptedError)
    monkeypatch.setattr(sharded_backup, "load_rows", lambda *given: killed(load_rows(*given)))
    with pytest.raises(InterruptedError):
        backup.load(blank_settings, _tools, archive)
    open_store(blank_settings)
    assert run_sql(blank_settings, IN_USE) == [("citus",)]
    assert run_sql(blank_settings, "SELECT arrivals FROM restores") == [(0,)]


def test_a_backup_needs_the_tables_of_its_own_release(archive, blank_settings, monkeypatch, tmp_path):
    monkeypatch.setattr(sharded_backup, "_TABLES", (*sharded_backup._TABLES, "of_a_later_release"))
    with ZipFile(archive) as whole, ZipFile(tmp_path / "part", "w") as part:
        for name in set(whole.namelist()) - {"ledger"}:
            part.writestr(name, whole.read(name))
    with pytest.raises(Refusal, match="damaged"):
        backup.load(blank_settings, _tools, tmp_path / "part")
    backup.load(blank_settings, _tools, archive)
    assert run_sql(blank_settings, "SELECT count(*) FROM store") == [(1,)]
