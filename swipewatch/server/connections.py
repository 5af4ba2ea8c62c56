"""uvicorn's HTTP, with bounds on what anyone can do before showing a key."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**16


class Http(HttpToolsProtocol):
    """As it comes, it takes headers of any size, and waits for them for ever."""

    _head_bytes: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_silent()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if (self.cycle and self.cycle.scope is self.scope) or self not in self.connections:
            self._head_bytes = None
            return
        # The read in which a head begins isn't counted: most of it may be the last request's body.
        self._head_bytes = 0 if self._head_bytes is None else self._head_bytes + len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(
                f"The address and headers are over the limit of {MAX_HEAD_BYTES // 1024} KiB."
            )
        else:
            self._close_if_silent()

    def _close_if_silent(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
