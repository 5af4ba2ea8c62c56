"""/import: a file in the body, and events about its preview or its import on the lines of the reply."""

import logging
from contextlib import aclosing
from typing import IO

import msgspec

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.columns.fields import FIELDS
from swipewatch.ingest.files.formats.uploads import private_file
from swipewatch.ingest.files.options import OPTION_NAMES
from swipewatch.resolvers.runtime import Runtime
from swipewatch.server.capacity import Capacity
from swipewatch.server.execution import require
from swipewatch.server.transports.exchange import Exchange
from swipewatch.server.transports.ingest import NDJSON
from swipewatch.server.uploads.events import Refused
from swipewatch.server.uploads.job import Job, read_job
from swipewatch.server.uploads.process import ProcessFailed, output_of
from swipewatch.server.worker import Worker

# The options are not in the address, which proxies log: a file's name may hold a card number.
_OPTIONS = b"import-options"
_ADDRESS = "/import"  # No role's policy lists it, so it is for ADMIN alone.
_FAILED = Refused(
    "INTERNAL",
    "The server failed, or ran out of memory, while it read the file. Its log has the cause. "
    "If rows were stored, importing the file again adds the rest.",
)

log = logging.getLogger(__name__)


async def describe(worker: Worker, exchange: Exchange) -> None:
    """What a form needs to know before it sends a file."""
    require(await worker.admit(exchange.credential), _ADDRESS)
    fields = {kind.lower(): [field.name for field in of_kind] for kind, of_kind in FIELDS.items()}
    description = {"maxBytes": worker.limits.upload_bytes, "fields": fields, "options": OPTION_NAMES}
    await exchange.reply(200, msgspec.json.encode(description))


async def upload(worker: Worker, exchange: Exchange) -> None:
    """Nothing is read until the whole file has arrived, so a part of one is never imported."""
    caller = await worker.admit(exchange.credential)
    require(caller, _ADDRESS)
    if exchange.scope["query_string"]:
        raise Refusal("send the options in the header Import-Options, not in the address")
    if exchange.headers.get(b"content-type", b"").startswith(b"multipart/"):
        raise Refusal("send the file itself as the body, not a form", code="UNSUPPORTED_MEDIA_TYPE")
    job = read_job(exchange.headers.get(_OPTIONS, b""), caller.name, worker.runtime.settings.currency)
    with worker.runtime.shared(_room), private_file() as content:
        async for part in exchange.parts(worker.limits.upload_bytes, worker.bodies, 0):
            content.write(part)
        content.flush()
        await exchange.while_present(_send_events(worker, exchange, job, content))


def _room(runtime: Runtime) -> Capacity:
    return Capacity("uploads at once", runtime.settings.limits.uploads_at_once)


async def _send_events(worker: Worker, exchange: Exchange, job: Job, content: IO[bytes]) -> None:
    exchange.media_type = NDJSON
    await exchange.start(200, [(b"x-accel-buffering", b"no")])
    try:
        async with aclosing(output_of(worker.runtime.settings, job, content)) as output:
            async for lines in output:
                if not job.dry_run:
                    worker.notifier.announce()
                await exchange.write(lines)
    except ProcessFailed as failure:
        log.error("%s", failure)
        await exchange.write(_FAILED.as_line())
    await exchange.write()
