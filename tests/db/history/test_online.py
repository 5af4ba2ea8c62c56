import pytest

from swipewatch.db.write.lock import writing
from swipewatch.detect.decider import Decider
from swipewatch.ingest.writer import store
from tests.detect.rule_calls import save_rule
from tests.factories import draft

ROWS = 1_000
READ = "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class WHERE relname ~ $1"
TABLES = "transactions|_hyper_|ledger|_changes"


@pytest.mark.parametrize("analysed", ["never", "when empty", "when full"])
async def test_a_new_key_is_read_by_its_own_index_whatever_the_planner_knew(runtime, settings, ask, analysed):
    keys = ("card", "account", "merchant", "bin")
    windows = [f'fraud_rate(by={key}, over="1h", where=status is None)' for key in keys]
    await save_rule(ask, "r", " + ".join(windows) + " > 1")
    decider = Decider(runtime.secret, runtime.settings.limits)

    async def rows_read(key):
        async with writing(runtime.db, deciding=True) as write:
            before = await write.connection.fetchval(READ, TABLES)
            await store(write, [draft(settings, **dict.fromkeys(keys, key))], decider)
            return await write.connection.fetchval(READ, TABLES) - before

    if analysed == "when empty":
        await runtime.db.fetch("VACUUM ANALYZE")
    await rows_read("100000")
    await rows_read("100001")
    await runtime.writer.load([draft(settings, **dict.fromkeys(keys, "999999")) for _ in range(ROWS)])
    if analysed == "when full":
        await runtime.db.fetch("ANALYZE")
    await rows_read("100002")
    await runtime.writer.load([draft(settings)])
    assert await rows_read("100003") < ROWS / 10
