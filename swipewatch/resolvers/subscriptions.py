"""What a subscription's resolver returns: a description of the stream, which `server` then runs."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.streams import LOGS
from swipewatch.db.tables.alerts import never_reused_through
from swipewatch.domain.events import Event, Pin, Stream
from swipewatch.domain.problems import Refusal
from swipewatch.resolvers.paging import read_seq
from swipewatch.resolvers.runtime import Runtime


class EventSource(NamedTuple):
    stream: Stream
    after: str | None
    # `find(connection, after, through, limit)` gives the first events that match between two `seq`s.
    find: Callable[[Connection, int, int, int], Awaitable[Sequence[Event]]]
    pins: Collection[Pin] = ()  # Unless this is empty, every event that matches has one of them.


@despite_moves
async def resume_point(runtime: Runtime, stream: Stream, cursor: str, field: str = "after") -> int:
    """The `seq` after which a subscription resumes. After a restore, it may be another event's."""
    number, _, check = cursor.partition("-")
    if (seq := read_seq(number)) is None:
        raise Refusal(f"`{field}` is not a `cursor` of this stream, or a liveCursor", field=field)
    event = await runtime.batch_loader.load(LOGS[stream].fetch, None, seq) if check else None
    if event is None or event.cursor != cursor:
        async with runtime.db.moment() as connection:
            if check:
                known = event is None and await LOGS[stream].was_dropped(connection, seq)
            else:  # 0 is the start of any stream, and release 0.1.0 gave out an alert's bare number.
                known = seq <= (await never_reused_through(connection) if stream is Stream.ALERTS else 0)
        if not known:
            raise Refusal(
                "the cursor is not from this store, or a restore has taken the store back to before it: "
                "read the list again, and resume from its liveCursor",
                field=field,
            )
    return seq
