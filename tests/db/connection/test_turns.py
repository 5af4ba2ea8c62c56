import asyncio

from swipewatch.db.connection.turns import Turns


async def most_at_once(turns):
    running, counts = set(), []

    async def work(number):
        async with turns.take():
            running.add(number)
            await asyncio.sleep(0)
            counts.append(len(running))
            running.remove(number)

    await asyncio.gather(*map(work, range(10)))
    return max(counts)


async def test_only_so_many_have_a_turn_even_after_others_are_cancelled():
    turns = Turns(2, 3600)

    async def hang():
        async with turns.take():
            await asyncio.Event().wait()

    hanging = [asyncio.create_task(hang()) for _ in range(5)]
    await asyncio.sleep(0)
    for task in hanging:
        task.cancel()
    await asyncio.wait(hanging)
    assert await most_at_once(turns) == 2


async def test_long_work_gives_up_its_turn_and_only_once():
    turns = Turns(1, 0.2)
    async with asyncio.timeout(30), turns.take(), turns.take():
        pass
    assert await most_at_once(turns) == 1
