"""Has large batches parsed while PostgreSQL inserts the one before them.

Parsing one takes the event loop for tens of milliseconds. At any other time that would hold up the writer,
with PostgreSQL idle, and then leave this process idle during the insert.
"""

import asyncio

from swipewatch.db.connection.database import Connection
from swipewatch.db.connection.failover import transport_of

_POLL_SECONDS = 0.001


class ParsingTurns:
    def __init__(self) -> None:
        self._free = asyncio.Event()
        self._free.set()

    async def wait(self) -> None:
        """Call before parsing a large batch."""
        await self._free.wait()

    def claim_loop(self) -> None:
        self._free.clear()

    def free_loop(self) -> None:
        self._free.set()

    def free_loop_once_sent(self, connection: Connection) -> None:
        """Call just before a long statement. Its socket takes it in parts, and needs the loop for each."""
        loop, transport = asyncio.get_running_loop(), transport_of(connection)

        def look() -> None:
            if not transport.is_closing() and transport.get_write_buffer_size():
                loop.call_later(_POLL_SECONDS, look)
            else:
                self.free_loop()

        loop.call_soon(look)
