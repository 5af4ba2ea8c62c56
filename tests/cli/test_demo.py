import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

from swipewatch.cli.demo import history
from swipewatch.cli.demo.faults import Faults, install_monitors
from swipewatch.cli.demo.traffic import HISTORY
from swipewatch.db.tables.monitors import current_monitors
from swipewatch.domain.time import Span
from swipewatch.monitors.evaluation import backtest
from swipewatch.schema.saved_filters import read_saved_watch
from swipewatch.settings import Settings
from tests.databases import run_sql
from tests.factories import sent
from tests.monitors.watching import TODAY
from tests.processes import Server, eventually

STATE = """{ rules { name } lists { size } alerts { totalCount }
    activity(where: {last: "2s"}) { metrics { count } } }"""


def test_the_demo_prints_a_link_that_signs_in_and_keeps_traffic_flowing(tmp_path):
    with closing(
        Server(Settings(data_dir=tmp_path / "data"), tmp_path / "log", ["--days", "1"], "demo")
    ) as server:
        server.start()
        key = eventually(lambda: re.search(rf"{server.url}/\?last=1h#key=(\S+)", server.log.read_text()))[1]
        server.http.headers["Authorization"] = f"Bearer {key}"
        eventually(lambda: server.ask(STATE)["activity"]["metrics"]["count"])
        state = server.ask(STATE)
        assert state["rules"]
        assert state["lists"][-1]["size"] > 0
        assert state["alerts"]["totalCount"] > 0
        server.http.headers["Authorization"] = (
            f"Bearer {re.search('/cases#key=(.+)', server.log.read_text())[1]}"
        )
        claimed = server.ask("mutation { claimCase { case { assignee } } }")
        assert claimed == {"claimCase": {"case": {"assignee": "reviewer"}}}
        account = re.search(r"/account\?id=([\w-]+)", server.log.read_text())[1]
        ring = server.ask(
            f'{{ account(id: "{account}") {{ linked(hops: 3, via: [DEVICE, EMAIL]) {{ hops }} }} }}'
        )
        assert [each["hops"] for each in ring["account"]["linked"]] == [1, 1, 1, 2, 2, 3]
        assert server.stop() == 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["demo"]


async def test_a_later_start_fills_the_gap(settings, monkeypatch):
    class Yesterday(datetime):
        @classmethod
        def now(cls, zone):
            return then

    then, length = datetime.now(UTC) - timedelta(days=1), timedelta(hours=26)
    with monkeypatch.context() as patch:
        patch.setattr(history, "datetime", Yesterday)
        await history.prepare(settings, timedelta(hours=2))
    now = datetime.now(UTC)
    await history.prepare(settings, length)
    span = Span(then - timedelta(hours=2), now)
    ids = run_sql(settings, "SELECT id FROM transactions WHERE occurred_at < %s", now)
    assert {id for (id,) in ids} == {row.id for day in HISTORY.transactions(span) for row in day}


async def test_the_monitors_find_each_planted_fault_once(runtime):
    faults, margin = Faults(TODAY), timedelta(hours=3)
    await install_monitors(runtime.db, "demo", TODAY)
    async with runtime.db.connection() as connection:
        saved = {each.name: each.definition for each in await current_monitors(connection)}
    for name, key, (start, end) in [
        ("bin-attack", faults.bin, faults.attack),
        ("bin-approval", faults.bin, faults.outage),
        ("merchant-silence", faults.merchant, faults.silence),
    ]:
        for back in map(timedelta, (14, 7, 0)):
            for day in HISTORY.transactions(Span(start - back - margin, end - back + timedelta(hours=1))):
                await runtime.writer.load(list(map(runtime.validator, faults.planted(day))))
        found = await backtest(runtime.db, await read_saved_watch(runtime, saved[name]), Span(start, end))
        assert [each.key for each in found] == [(key,)], name


async def test_a_database_with_real_data_is_refused(record, cli, settings):
    await record(sent())
    done = cli("demo")
    assert "data of its own" in done.stderr
    assert done.returncode == 1
    assert run_sql(settings, "SELECT count(*) FROM transactions") == [(1,)]
