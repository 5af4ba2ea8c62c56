from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.domain.caller import Role
from tests.factories import sent

COUNT = (
    "query ($where: TransactionFilter) { activity(where: $where) { snapshot { asOf to metrics { count } } } }"
)
LIST = "query ($where: TransactionFilter) { activity(where: $where) { transactions { nodes { amount } } } }"


def hours_ago(hours, amount):
    return sent(
        occurredAt=(datetime.now(UTC) - timedelta(hours=hours)).isoformat(), amount=amount, merchant="m"
    )


@pytest.mark.parametrize("role", [Role.VIEWER, Role.ANONYMOUS])
@pytest.mark.parametrize("where", [{}, {"last": "24h"}, {"merchant": ["m"]}])
async def test_a_snapshot_lists_what_it_counted_and_no_later_arrival(ask, record, where, role):
    await record(hours_ago(1, "1"), hours_ago(3, "2"))
    snapshot = (await ask(COUNT, {"where": where}, role=role))["activity"]["snapshot"]
    assert (snapshot["to"] is None) == ("last" not in where)
    await record(hours_ago(0, "3"), hours_ago(2, "4"))

    held = where | {"asOf": snapshot["asOf"], "to": snapshot["to"]}
    rows = (await ask(LIST, {"where": held}, role=role))["activity"]["transactions"]["nodes"]
    assert [float(row["amount"]) for row in rows] == [1, 2]
    assert snapshot["metrics"] == (await ask(COUNT, {"where": held}))["activity"]["snapshot"]["metrics"]


async def test_what_no_snapshot_gave_is_refused(respond):
    response = await respond(LIST, {"where": {"asOf": "yesterday"}})
    assert response["errors"][0]["message"] == "`asOf` is not a Snapshot.asOf"
