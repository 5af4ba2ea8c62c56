"""POST /ingest: a transaction or an adjustment on each line in, a receipt on each line out."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from time import perf_counter

import msgspec

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.rules import response_code
from swipewatch.domain.transaction import Receipt, Transaction
from swipewatch.ingest.ndjson import parse_line
from swipewatch.ingest.validate import Rejection
from swipewatch.live.prometheus import REQUESTS
from swipewatch.resolvers.recording import Sent, record
from swipewatch.server.execution import require
from swipewatch.server.transports.exchange import Exchange
from swipewatch.server.worker import Worker

MAX_LINE_BYTES = 2**20
BATCH_LINES = 1_000
NDJSON = b"application/x-ndjson"

_BATCH_BYTES = 2**20
_PART_BYTES = 2**18
_TOO_LONG = Rejection(
    None, (Problem("TOO_LARGE", f"the line is over the limit of {MAX_LINE_BYTES // 2**20} MiB"),)
)
_encode_lines = msgspec.json.Encoder().encode_lines
_observe = REQUESTS.labels("ingest", "none").observe


async def ingest(worker: Worker, exchange: Exchange) -> None:
    """Most clients read nothing until they have sent everything, so the receipts wait for the body's end."""
    began = perf_counter()
    caller = await worker.admit(exchange.credential)
    require(caller, "Mutation.recordTransactions")
    if exchange.headers.get(b"content-encoding", b"identity") != b"identity":
        raise Refusal("send the body uncompressed", code="UNSUPPORTED_MEDIA_TYPE")
    with worker.writes, SpooledTemporaryFile(_PART_BYTES) as receipts:
        async for batch in _batches(worker, exchange):
            await worker.before_parsing(sum(map(len, lines := list(batch.values()))))
            recorded = await record(
                worker.runtime, "POST /ingest", [read_line(line) for line in lines], lines, list(batch)
            )
            worker.notifier.announce()
            receipts.write(_encode_lines([shown(receipt, caller.role) for receipt in recorded]))
        exchange.media_type = NDJSON
        await exchange.start(200, [(b"content-length", b"%d" % receipts.tell())])
        receipts.seek(0)
        while part := receipts.read(_PART_BYTES):
            await exchange.write(part)
        await exchange.write()
    _observe(perf_counter() - began)


async def _batches(worker: Worker, exchange: Exchange) -> AsyncIterator[dict[int, bytes]]:
    """Batches of non-blank lines, by line number. An over-long line is truncated."""
    batch: dict[int, bytes] = {}
    size, count, rest = 0, 0, b""
    # A body of unknown length may be a live feed, whose lines mustn't wait for a full batch.
    feed = b"content-length" not in exchange.headers
    async for part in exchange.parts(
        worker.limits.ingest_bytes, worker.bodies, _BATCH_BYTES + MAX_LINE_BYTES
    ):
        *lines, rest = (rest[: MAX_LINE_BYTES + 1] + part).split(b"\n")
        if (count := count + len(lines)) > (most := worker.limits.ingest_lines):
            raise Refusal(f"the body is over the limit of {most:,} lines: split it", code="TOO_LARGE")
        for number, line in enumerate(lines, count - len(lines) + 1):
            if _counts(line):
                batch[number] = line
                size += len(line)
            if len(batch) == BATCH_LINES or size >= _BATCH_BYTES:
                yield batch
                batch, size = {}, 0
        if feed and batch:
            yield batch
            batch, size = {}, 0
    if _counts(rest):
        batch[count + 1] = rest
    if batch:
        yield batch


def _counts(line: bytes) -> bool:
    return len(line) > MAX_LINE_BYTES or bool(line.strip())


def read_line(line: bytes) -> Sent:
    return _TOO_LONG if len(line) > MAX_LINE_BYTES else parse_line(line.removeprefix(BOM_UTF8))


def shown(receipt: Receipt, role: Role) -> dict[str, object]:
    stored = receipt.stored
    fields: dict[str, object] = {
        "transactionId": receipt.transaction_id,
        "state": receipt.state,
        "decision": _decision(stored, role) if stored and stored.outcome else None,
        "errors": receipt.errors,
    }
    if receipt.adjustment_id is not None:
        fields["adjustmentId"] = receipt.adjustment_id
    return fields | {"warnings": receipt.warnings} if receipt.warnings else fields


def _decision(stored: Transaction, role: Role) -> dict[str, object]:
    answer: dict[str, object] = {"outcome": stored.outcome}
    if code := response_code(stored):
        answer["responseCode"] = code
    if role is Role.INGEST:
        return answer
    hits = [
        {"rule": {"name": hit["name"], "version": hit["version"]}, "values": hit["values"]}
        for hit in (stored.explanation or {}).get("hits", ())
    ]
    return answer | {"score": stored.score, "hits": hits}
