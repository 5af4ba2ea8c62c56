from swipewatch.db.reports.snapshots import reading
from swipewatch.detect.windows.offline.history import scan_snapshot
from swipewatch.domain.filter import Filter
from swipewatch.domain.tallies import UNDER_REVIEW
from tests.factories import draft

# On Citus, a number follows the table's name.
ALERT_SCANS = "SELECT sum(seq_scan + idx_scan) FROM pg_stat_xact_user_tables WHERE relname ~ '^alerts'"


async def test_no_alert_is_looked_for_where_a_row_was_imported(runtime, settings):
    await runtime.writer.load([draft(settings) for _ in range(100)])
    async with reading(runtime.db) as snapshot:
        before = await snapshot.connection.fetchval(ALERT_SCANS)
        tables = [table async for table in scan_snapshot(snapshot, [UNDER_REVIEW], Filter())]
        assert await snapshot.connection.fetchval(ALERT_SCANS) - before < 10
    assert [row for table in tables for row in table[UNDER_REVIEW]] == [False] * 100
