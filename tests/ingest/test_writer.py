import asyncio

import pytest

from swipewatch.db.write.lock import writing
from swipewatch.domain.problems import Unavailable
from tests.detect.rule_calls import save_rule
from tests.factories import draft


async def stored(runtime, columns):
    return [tuple(row) for row in await runtime.db.fetch(f"SELECT {columns} FROM transactions ORDER BY seq")]


async def test_requests_that_wait_together_share_a_commit_and_get_their_own_receipts(runtime, settings):
    requests = [[draft(settings, id=f"{n}.{m}") for m in range(n % 3)] for n in range(9)]
    receipts = await asyncio.gather(*map(runtime.writer.record, requests))
    assert [[receipt.transaction_id for receipt in own] for own in receipts] == [
        [f"{n}.{m}" for m in range(n % 3)] for n in range(9)
    ]
    assert len(set(await stored(runtime, "received_at"))) == 1


async def test_a_repeat_is_stored_once_and_other_content_under_its_id_is_rejected(runtime, settings):
    await runtime.writer.record([draft(settings, id="a")])
    later = {"occurredAt": "2025-01-01T00:00:00Z"}
    sent = [("a", {}), ("a", later), ("b", {}), ("b", {}), ("b", {"amount": "11"})]
    receipts = await runtime.writer.record([draft(settings, id=id, **fields) for id, fields in sent])
    assert [r.state for r in receipts] == ["DUPLICATE", "REJECTED", "RECORDED", "DUPLICATE", "REJECTED"]
    assert await stored(runtime, "id") == [("a",), ("b",)]


async def test_a_repeat_fills_in_a_status_and_a_label_but_changes_neither(runtime, settings):
    news = [{}, {"status": "DECLINED"}, {"status": "APPROVED", "label": "FRAUD"}, {"label": "LEGITIMATE"}]
    await runtime.writer.record([draft(settings, id="a", **fields) for fields in news])
    assert await stored(runtime, "status, label") == [("DECLINED", "FRAUD")]


async def test_a_row_is_stored_alike_with_and_without_a_repeat_beside_it(runtime, settings, ask):
    await save_rule(ask, "r", 'count(by=card, over="1s") > 0')
    full = {"tags": ["x"], "attributes": {"a": [1]}, "items": [{"name": "n", "amount": "1"}], "latitude": 1.5}
    for copies in (1, 2):
        await runtime.writer.record([draft(settings, card=f"c{copies}", status="APPROVED", **full)] * copies)
    rows = await runtime.db.fetch(
        """SELECT to_jsonb(t) - '{seq, id, card, received_at}'::text[], l.digest <> 0, a.state
        FROM transactions AS t JOIN (TABLE ledger OFFSET 0) AS l USING (id, seq, occurred_at)
        JOIN alerts AS a USING (seq, occurred_at)"""
    )
    first, second = map(tuple, rows)
    assert first == second
    assert (first[0]["attributes"], first[0]["outcome"], first[2]) == ({"a": [1]}, "REVIEW", "OPEN")


@pytest.mark.limits(waiting_rows=1)
async def test_a_full_queue_refuses_and_a_sender_who_leaves_spoils_nothing(runtime, settings):
    async with writing(runtime.db):
        left, stayed = (asyncio.create_task(runtime.writer.record([draft(settings, id=id)])) for id in "ab")
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="waiting"):
            await runtime.writer.record([draft(settings, id="refused")])
        left.cancel()
    assert [receipt.state for receipt in await stayed] == ["RECORDED"]
    assert await stored(runtime, "id") == [("a",), ("b",)]
