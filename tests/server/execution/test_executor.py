from unittest.mock import AsyncMock

from swipewatch.domain.problems import ShardMoved
from swipewatch.server.execution.run import Run


async def test_a_query_whose_shards_keep_moving_is_refused_after_a_few_tries(respond, monkeypatch):
    refusal = {"errors": [{"message": ShardMoved.MESSAGE}]}
    monkeypatch.setattr(Run, "respond", tries := AsyncMock(return_value=refusal))
    assert await respond("{ activity { metrics { count } } }") == refusal
    assert 1 < tries.await_count < 10
