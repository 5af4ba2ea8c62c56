"""Subclasses of uvicorn's connections. They use its internals, so its version is pinned.

Stock uvicorn accepts headers of any size and waits for them for ever. It writes a reply's head and body
separately, which is a quarter of the cost of a cached answer. And at shutdown it waits for subscribers that
have stopped reading.
"""

import asyncio
from collections.abc import Iterable
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

MAX_HEAD_BYTES = 2**16
# The scope key that holds uvicorn's state for the request.
CYCLE = "swipewatch.cycle"
# The key that a subscription sets in its request's scope.
ENDLESS = "swipewatch.endless"

_FAREWELL_SECONDS = 1


class WebSocket(WebSocketsSansIOProtocol):
    def start_keepalive(self) -> None:
        """Frees the handshake's headers, which are a fifth of a subscriber's memory."""
        super().start_keepalive()
        self.request.headers.clear()
        self.response.headers.clear()

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(_FAREWELL_SECONDS, self.transport.abort)


class Http(HttpToolsProtocol):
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

    def shutdown(self) -> None:
        super().shutdown()
        if self.cycle and ENDLESS in self.cycle.scope:
            self.loop.call_later(_FAREWELL_SECONDS, self.transport.abort)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        cycle.scope[CYCLE] = cycle  # type: ignore[literal-required]
        super()._start_asgi_task(cycle, app)

    def _close_if_silent(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )


def has_arrived(cycle: RequestResponseCycle, most_bytes: int) -> bool:
    """Whether the whole body is here already, and is no larger than this."""
    return not cycle.more_body and len(cycle.body) <= most_bytes


def reply_at_once(
    cycle: RequestResponseCycle, status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes
) -> bool:
    """Sends the whole reply in one write, if it can."""
    if (
        cycle.disconnected
        or cycle.flow.write_paused
        or not cycle.keep_alive
        or cycle.scope["method"] == "HEAD"
    ):
        return False
    head = b"\r\n".join(map(b": ".join, (*cycle.default_headers, *headers)))
    cycle.transport.write(b"".join((STATUS_LINE[status], head, b"\r\n\r\n", body)))
    cycle.response_started = cycle.response_complete = True
    cycle.message_event.set()
    cycle.on_response()
    return True
