"""Pages of a large store that are filled from its first rows, without the columnar copy."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from tests.factories import draft

pytestmark = pytest.mark.limits(few_report_rows=200, copy_wait_seconds=60)

PAGE = """query ($type: String!, $direction: Direction!, $after: String) {
    activity(where: {type: [$type]}) { transactions(first: 15, direction: $direction, after: $after) {
        nodes { id } pageInfo { endCursor hasNextPage } } } }"""


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
async def test_pages_are_those_of_a_plain_sort_though_times_tie(ask, runtime, settings, direction):
    random, now = Random(direction), datetime.now(UTC)
    rows = [
        (now - timedelta(hours=random.randrange(30)), n, *random.choices(["a", "b", "c"], [80, 15, 5]))
        for n in range(1000)
    ]
    await runtime.writer.load([draft(settings, id=str(n), occurredAt=at, type=type) for at, n, type in rows])
    in_the_copy = {}
    for type in "abc":
        ids, after, before = [], None, runtime.db.copy.answered
        while True:
            answer = await ask(PAGE, {"type": type, "direction": direction, "after": after})
            page = answer["activity"]["transactions"]
            ids += [int(node["id"]) for node in page["nodes"]]
            if not page["pageInfo"]["hasNextPage"]:
                break
            after = page["pageInfo"]["endCursor"]
        assert ids == [n for _, n, own in sorted(rows, reverse=direction == "DESC") if own == type]
        in_the_copy[type] = runtime.db.copy.answered - before
    assert in_the_copy["a"] == 1  # Only the last page, which is not full.
    assert in_the_copy["b"] < 5
