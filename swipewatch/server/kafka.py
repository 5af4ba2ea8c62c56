"""Transactions from a Kafka topic.

An offset is committed last: after the database, and after the decision is delivered. So a crash repeats
messages and loses none, and a repeat is a DUPLICATE with its first decision.

Kafka's calls block the event loop, which has nothing else to do here.
"""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NoReturn

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.domain.transaction import Receipt
from swipewatch.ingest.rejected import from_api, keep_rows
from swipewatch.ingest.validate import Rejection
from swipewatch.resolvers.runtime import Runtime
from swipewatch.server.ingest import BATCH_LINES, read_line, shown

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_RETRY_SECONDS = 1


async def read_topic(
    runtime: Runtime, properties: Mapping[str, str], topic: str, group: str, decisions: str | None
) -> NoReturn:
    shared: dict[str, Any] = {**properties, "logger": log}
    offsets = {"enable.auto.commit": False, "enable.auto.offset.store": True}
    reading = {"auto.offset.reset": "earliest", **shared, "group.id": group, **offsets}
    # With no limit on a delivery's time, an outage of Kafka is waited out, as one of the database is.
    writing = {"message.timeout.ms": 0, **shared, "enable.idempotence": True}
    try:
        producer = Producer(writing) if decisions else None
        with closing(Consumer(reading)) as consumer:
            consumer.subscribe([topic], on_assign=_assigned)
            while True:
                await asyncio.sleep(0)
                if messages := _poll(consumer):
                    # A tombstone tells a compacted topic to forget a key: it is no transaction, good or bad.
                    receipts = await _store(runtime, [m for m in messages if m.value() is not None])
                    if producer is not None and decisions:
                        await _publish(producer, decisions, receipts)
                    _commit(consumer)
    except KafkaException as error:
        raise Refusal(f"Kafka: {error.args[0].str()}") from None


def _assigned(_: Consumer, partitions: list[TopicPartition]) -> None:
    log.info("Reading partitions %s", [partition.partition for partition in partitions])


def _poll(consumer: Consumer) -> list[Message]:
    """Waits for one message, and takes whatever else has come by then."""
    if (first := consumer.poll(_POLL_SECONDS)) is None:
        return []
    messages = []
    for message in (first, *consumer.consume(BATCH_LINES - 1, 0)):
        if (error := message.error()) is None:
            messages.append(message)
        elif error.fatal():
            raise KafkaException(error)
        else:
            log.warning("Kafka: %s", error.str())
    return messages


async def _store(runtime: Runtime, messages: Sequence[Message]) -> list[Receipt]:
    while True:
        lines = (read_line(message.value() or b"") for message in messages)
        rows = [row if isinstance(row, Rejection) else runtime.validator(row) for row in lines]
        try:
            receipts = await runtime.writer.record(rows)
            rejected = [
                from_api(f"kafka:{m.topic()}/{m.partition()}", m.offset() or 0, m.value(), receipt.errors)
                for m, receipt in zip(messages, receipts, strict=True)
                if receipt.errors
            ]
            await keep_rows(runtime.db, rejected)
        except Unavailable as outage:
            log.warning("Waiting: %s", outage)
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            return receipts


async def _publish(producer: Producer, topic: str, receipts: Sequence[Receipt]) -> None:
    outcomes: list[KafkaError | None] = []
    for receipt in receipts:
        value = msgspec.json.encode(shown(receipt, Role.ADMIN))
        producer.produce(
            topic, value, receipt.transaction_id, on_delivery=lambda fault, _: outcomes.append(fault)
        )
    while producer.flush(_POLL_SECONDS):  # noqa: ASYNC110 - librdkafka has no event to await
        await asyncio.sleep(0)
    if faults := [fault for fault in outcomes if fault is not None]:
        raise Refusal(f"Kafka: a decision can't be written to the topic {topic}: {faults[0].str()}")


def _commit(consumer: Consumer) -> None:
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as error:
        # The group has rebalanced, and whoever has the partition now will read these messages again.
        log.warning("Kafka: offsets were not committed: %s", error.args[0].str())
