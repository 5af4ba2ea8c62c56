"""What retention does to cases. A case loses the alerts that are dropped, and goes with the last of them."""

from datetime import datetime

from swipewatch.db.connection.database import Database
from swipewatch.db.write.casework import casework
from swipewatch.domain.cases import CaseState

_ALERTS_PER_COMMIT = 2_000
_DROP_ALERTS = """
    DELETE FROM case_alerts WHERE seq = ANY(ARRAY(SELECT seq FROM case_alerts
        WHERE occurred_at < $1 LIMIT $2))
    RETURNING case_id
"""
_DROP_CASES = """
    WITH gone AS (DELETE FROM cases WHERE id = ANY($1)) DELETE FROM case_events WHERE case_id = ANY($1)
"""
# Their alerts all moved to other cases, so no alert's age says when they should go.
_EMPTIED = "SELECT ARRAY(SELECT id FROM cases WHERE state = 'CLOSED' AND closed_at < $1 AND alert_count = 0)"


async def drop_old_cases(db: Database, kept_from: datetime) -> None:
    """The alerts themselves must have been deleted, or one could be gathered again."""
    while await _drop_some(db, kept_from):
        pass
    async with casework(db) as work:
        await work.connection.execute(_DROP_CASES, await work.connection.fetchval(_EMPTIED, kept_from))
        await work.connection.execute("DELETE FROM exemptions WHERE expires_at < $1", kept_from)


async def _drop_some(db: Database, kept_from: datetime) -> bool:
    async with casework(db) as work:
        rows = await work.connection.fetch(_DROP_ALERTS, kept_from, _ALERTS_PER_COMMIT)
        cases = (await work.by_ids({id for (id,) in rows})).values()
        outcomes = {case.id: case.label for case in cases if case.state is CaseState.CLOSED}
        await work.recount(cases)
        for case in cases:
            if case.id in outcomes:
                case.label = outcomes[case.id]
            elif case.alert_count and not case.open_alert_count:
                work.close(case, None)
        await work.save()
        await work.connection.execute(_DROP_CASES, [case.id for case in cases if not case.alert_count])
    return bool(rows)
