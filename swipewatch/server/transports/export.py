"""/export and the paths below it: downloads, streamed as they are read."""

import asyncio
from contextlib import aclosing
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.export import Format, encode
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import read_serial
from swipewatch.resolvers.runtime import Runtime
from swipewatch.server.capacity import Capacity
from swipewatch.server.execution import read_where, require
from swipewatch.server.transports.exchange import Exchange
from swipewatch.server.worker import Worker

MAX_EXPORTS = 4

T = TypeVar("T")

_MAX_BODY_BYTES = 2**20
_PART_BYTES = 2**16
_MEDIA_TYPES = {"csv": b"text/csv; charset=utf-8", "parquet": b"application/vnd.apache.parquet"}


class _Transactions(msgspec.Struct, forbid_unknown_fields=True):
    format: Format = "csv"
    where: Any = None
    anonymised: bool = False


class _Whole(msgspec.Struct, forbid_unknown_fields=True):
    format: Format = "csv"
    anonymised: bool = False


class _Rejected(msgspec.Struct, forbid_unknown_fields=True):
    format: Format = "csv"
    import_id: str | int | None = msgspec.field(default=None, name="import")


async def transactions(worker: Worker, exchange: Exchange) -> None:
    caller = await worker.admit(exchange.credential)
    require(caller, "Activity.transactions")
    asked = await _parameters(worker, exchange, _Transactions)
    context = Context(worker.runtime, caller)
    filter = await read_where(asked.where, context)
    with worker.runtime.shared(_scoped_room if caller.scope else _room):
        found = await exchange.while_present(
            export.transactions(context, filter, anonymised=asked.anonymised)
        )
        await exchange.while_present(_send(exchange, found, "transactions", asked.format))


async def adjustments(worker: Worker, exchange: Exchange) -> None:
    """No filter narrows it, so it is for the callers who may list adjustments that have no transaction."""
    require(await worker.admit(exchange.credential), "Query.waitingAdjustments")
    asked = await _parameters(worker, exchange, _Whole)
    with worker.runtime.shared(_room):
        found = export.adjustments(worker.runtime, anonymised=asked.anonymised)
        await exchange.while_present(_send(exchange, found, "adjustments", asked.format))


async def rates(worker: Worker, exchange: Exchange) -> None:
    require(await worker.admit(exchange.credential), "Query.rates")
    asked = await _parameters(worker, exchange, _Whole)
    with worker.runtime.shared(_room):
        await exchange.while_present(_send(exchange, export.rates(worker.runtime.db), "rates", asked.format))


async def rejected(worker: Worker, exchange: Exchange) -> None:
    require(await worker.admit(exchange.credential), "Query.rejectedRows")
    asked = await _parameters(worker, exchange, _Rejected)
    import_id = None if asked.import_id is None else read_serial(str(asked.import_id))
    with worker.runtime.shared(_room):
        found = await export.rejected_rows(worker.runtime.db, import_id)
        await exchange.while_present(_send(exchange, found, "rejected", asked.format))


def _room(_: Runtime) -> Capacity:
    return Capacity("exports at once", MAX_EXPORTS)


def _scoped_room(_: Runtime) -> Capacity:
    """It is apart, so that an app's users can't keep the fraud team from exporting."""
    return Capacity("exports at once for scoped tokens", MAX_EXPORTS)


async def _parameters(worker: Worker, exchange: Exchange, shape: type[T]) -> T:
    """From the query string, or from a JSON body, which keeps a filter's card out of a proxy's log."""
    try:
        given: dict[str, Any] = dict(parse_qsl(exchange.scope["query_string"].decode()))
        if "where" in given:
            given["where"] = msgspec.json.decode(given["where"])
        if exchange.scope["method"] == "POST":
            given |= msgspec.json.decode(
                await exchange.body(_MAX_BODY_BYTES, worker.bodies) or b"{}", type=dict
            )
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(f"the parameters can't be read: {mask_digits(str(error))}") from None


async def _send(exchange: Exchange, found: export.Export, name: str, format: Format) -> None:
    """A failure from here on breaks the connection, so that no client takes a part for the whole."""
    exchange.media_type = _MEDIA_TYPES[format]
    await exchange.start(200, [(b"content-disposition", f'attachment; filename="{name}.{format}"'.encode())])
    async with aclosing(encode(*found, format)) as parts:
        async for part in parts:
            for start in range(0, len(part), _PART_BYTES):
                async with asyncio.timeout(exchange.silent_seconds):
                    await exchange.write(part[start : start + _PART_BYTES])
    await exchange.write()
