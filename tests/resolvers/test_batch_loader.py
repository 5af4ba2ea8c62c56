import asyncio

import pytest

from swipewatch.domain.problems import Refusal
from swipewatch.resolvers.batch_loader import BatchLoader


async def test_keys_of_one_shape_share_a_call_and_nothing_is_remembered():
    calls = []

    async def times(db, factor, keys):
        calls.append((factor, keys))
        return [key * factor for key in keys]

    load = BatchLoader(None).load
    assert await asyncio.gather(
        load(times, 2, 1), load(times, 3, 1), load(times, 2, 5), load(times, 2, 1)
    ) == [2, 3, 10, 2]
    assert await load(times, 2, 1) == 2
    assert calls == [(2, [1, 5]), (3, [1]), (2, [1])]


async def test_a_refusal_for_one_key_spares_the_others():
    async def fetch(db, shape, keys):
        return [Refusal("no") if key == "bad" else key for key in keys]

    load = BatchLoader(None).load
    bad, good = load(fetch, (), "bad"), load(fetch, (), "good")
    assert await good == "good"
    with pytest.raises(Refusal):
        await bad


async def test_a_statement_is_cancelled_only_when_all_its_callers_have_left():
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def slow(db, shape, keys):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    load = BatchLoader(None).load
    first, second = load(slow, (), 1), load(slow, (), 2)
    await started.wait()
    first.cancel()
    await asyncio.sleep(0.01)
    assert not cancelled.is_set()
    second.cancel()
    await cancelled.wait()
