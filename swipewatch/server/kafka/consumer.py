"""The consumer's loop: read messages, record them, publish their receipts, and commit.

An offset is committed last: after the database, and after the decision is delivered. So a crash repeats
messages and loses none, and a repeat is a DUPLICATE with its first decision.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NoReturn

import msgspec
from confluent_kafka import KafkaException, Message

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.domain.transaction import Receipt
from swipewatch.ingest.rejected import from_api, keep_rows
from swipewatch.ingest.validate import Rejection
from swipewatch.live.prometheus import KAFKA_MESSAGES
from swipewatch.resolvers.recording import check_and_store
from swipewatch.resolvers.runtime import Runtime
from swipewatch.server.kafka.clients import TopicReader, TopicWriter
from swipewatch.server.kafka.messages import as_json
from swipewatch.server.kafka.registry import Registry, open_registry, without_registry
from swipewatch.server.transports.ingest import read_line, shown

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_NEARLY_ALL = 0.9
_ENOUGH_TO_JUDGE = 20


async def read_topic(
    runtime: Runtime,
    properties: Mapping[str, str],
    topic: str,
    group: str,
    decisions: str | None,
    *,
    keep_going: bool = False,
) -> NoReturn:
    """Runs until it is cancelled. Unless `keep_going`, it also ends if nearly every message is rejected."""
    try:
        async with open_registry(properties) as registry:
            writer = TopicWriter(without_registry(properties), decisions) if decisions else None
            if writer:
                await writer.check_topic()
            with closing(TopicReader(without_registry(properties), topic, group)) as reader:
                await _follow(runtime, registry, reader, writer, keep_going)
    except KafkaException as error:
        raise Refusal(f"Kafka: {error.args[0].str()}") from None


async def _follow(
    runtime: Runtime,
    registry: Registry | None,
    reader: TopicReader,
    writer: TopicWriter | None,
    keep_going: bool,
) -> NoReturn:
    uncommitted = _Count()
    while True:
        # A tombstone tells a compacted topic to forget a key: it is no transaction, good or bad.
        messages = [message for message in await reader.read() if message.value() is not None]
        receipts = await _store(runtime, registry, messages)
        if writer:
            await writer.write([_decision(*pair) for pair in zip(messages, receipts, strict=True)])
        latest = _report(messages, receipts)
        uncommitted += latest
        if keep_going or not uncommitted.nearly_all_rejected:
            reader.commit()
            uncommitted = _Count()
        elif latest.nearly_all_rejected and uncommitted.messages >= _ENOUGH_TO_JUDGE:
            raise Refusal(
                f"{uncommitted.rejected:,} of the last {uncommitted.messages:,} messages were rejected, "
                f"so their offsets are not committed. {latest.example}. "
                "Mend the cause and start again, or pass over such messages with --keep-going"
            )


@dataclass(frozen=True)
class _Count:
    messages: int = 0
    rejected: int = 0
    example: str = ""

    def __add__(self, other: "_Count") -> "_Count":
        return _Count(self.messages + other.messages, self.rejected + other.rejected)

    @property
    def nearly_all_rejected(self) -> bool:
        return self.rejected > 0 and self.rejected >= self.messages * _NEARLY_ALL


async def _store(runtime: Runtime, registry: Registry | None, messages: Sequence[Message]) -> list[Receipt]:
    """Waits out an outage of the database or of the schema registry."""
    while messages:
        try:
            texts = [await as_json(message, registry) for message in messages]
            sent = [text if isinstance(text, Rejection) else read_line(text) for text in texts]
            receipts = await check_and_store(runtime, sent)
            # A message that isn't text is kept with no content, since a card number in it can't be masked.
            rejected = [
                from_api(_source(message), message.offset() or 0, text, receipt.errors)
                for message, text, receipt in zip(messages, texts, receipts, strict=True)
                if receipt.errors
            ]
            await keep_rows(runtime.db, rejected)
        except Unavailable as outage:
            log.warning("Waiting: %s", outage)
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            return receipts
    return []


def _decision(message: Message, receipt: Receipt) -> tuple[str, bytes]:
    """A compacted topic refuses a message with no key, so a receipt with no id is keyed by its message.

    An adjustment's receipt has a key of its own, or compaction would drop its transaction's decision.
    """
    key = receipt.transaction_id or f"{_source(message)}/{message.offset()}"
    if receipt.adjustment_id is not None:
        key += f"/{receipt.adjustment_id}"
    return key, msgspec.json.encode(shown(receipt, Role.ADMIN))


def _report(messages: Sequence[Message], receipts: Sequence[Receipt]) -> _Count:
    """Counts a batch's receipts, and logs one line if any is a rejection."""
    for state, count in Counter(receipt.state for receipt in receipts).items():
        KAFKA_MESSAGES.labels(state).inc(count)
    rejected = [pair for pair in zip(messages, receipts, strict=True) if pair[1].errors]
    if not rejected:
        return _Count(len(receipts))
    message, receipt = rejected[0]
    example = f"At {_source(message)}, offset {message.offset()}: {receipt.errors[0].message!r}"
    log.warning("Rejected %d of %d messages. %s", len(rejected), len(receipts), example)
    return _Count(len(receipts), len(rejected), example)


def _source(message: Message) -> str:
    return f"kafka:{message.topic()}/{message.partition()}"
