"""librdkafka's consumer and producer. No call here waits long for a broker, so a stop is never held up."""

import asyncio
import logging
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from swipewatch.domain.problems import Refusal
from swipewatch.live.prometheus import KAFKA_BROKERS, KAFKA_LAG
from swipewatch.server.transports.ingest import BATCH_LINES

log = logging.getLogger(__name__)

# librdkafka has no event to await, so each wait blocks the event loop for this long.
_POLL_SECONDS = 0.02
_METADATA_SECONDS = 1
_CLOSE_SECONDS = 3
_STATISTICS_MILLISECONDS = 5_000
# At start-up these errors mean that an option is wrong. Later, they may be temporary.
_MISTAKES = (
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError._AUTHENTICATION,
    KafkaError._SSL,
)


class TopicReader:
    """A member of a consumer group, which commits only when it is told to."""

    def __init__(self, properties: Mapping[str, str], topic: str, group: str) -> None:
        self._topic = topic
        self._has_joined = False
        self._errors: list[KafkaError] = []
        self._next_offsets: dict[tuple[str, int], int] = {}
        defaults = {"auto.offset.reset": "earliest", "statistics.interval.ms": _STATISTICS_MILLISECONDS}
        fixed = {"group.id": group, "enable.auto.commit": False, "enable.partition.eof": False}
        callbacks = {
            "error_cb": self._on_error,
            "on_commit": _on_commit,
            "stats_cb": partial(_on_statistics, group),
        }
        settings: dict[str, Any] = {**defaults, **properties, **fixed, **callbacks, "logger": log}
        self._consumer = Consumer(settings)
        self._consumer.subscribe([topic], on_assign=self._on_assign)

    async def read(self) -> list[Message]:
        """Waits for one message, and takes whatever else has come by then."""
        messages: list[Message] = []
        while not messages:
            await asyncio.sleep(0)
            first = self._consumer.poll(_POLL_SECONDS)
            for message in () if first is None else (first, *self._consumer.consume(BATCH_LINES - 1, 0)):
                if (error := message.error()) is None:
                    messages.append(message)
                else:
                    self._errors.append(error)
            self._check_errors()
        for message in messages:
            partition = message.topic() or "", message.partition() or 0
            self._next_offsets[partition] = (message.offset() or 0) + 1
        return messages

    def commit(self) -> None:
        """Commits all that has been read, in the background."""
        owned = {(partition.topic, partition.partition) for partition in self._consumer.assignment()}
        offsets = [TopicPartition(*key, offset) for key, offset in self._next_offsets.items() if key in owned]
        if offsets:
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def close(self) -> None:
        """Finishes the last commit and leaves the group. With no broker that would wait, so we give up."""
        # An assignment that is first seen while closing can hang librdkafka, with the interpreter lock held.
        self._consumer.poll(0)
        closing = threading.Thread(target=self._consumer.close, daemon=True)
        closing.start()
        closing.join(_CLOSE_SECONDS)
        if closing.is_alive():
            log.warning("Kafka does not answer, so the last messages may be read again")

    def _on_assign(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._has_joined = True
        for partition in partitions:
            self._next_offsets.pop((partition.topic, partition.partition), None)
        log.info("Reading partitions %s", [partition.partition for partition in partitions])

    def _on_error(self, error: KafkaError) -> None:
        if _ends_the_run(error):  # librdkafka logs the others itself.
            self._errors.append(error)

    def _check_errors(self) -> None:
        errors, self._errors = self._errors, []
        for error in errors:
            if error.fatal() or (_ends_the_run(error) and not self._has_joined):
                raise Refusal(f"Kafka: the topic {self._topic} can't be read: {error.str()}")
            log.warning("Kafka: %s", error.str())


class TopicWriter:
    def __init__(self, properties: Mapping[str, str], topic: str) -> None:
        self._topic = topic
        self._errors: list[KafkaError] = []
        # With no limit on a delivery's time, an outage of Kafka is waited out, as one of the database is.
        fixed = {"enable.idempotence": True, "logger": log, "error_cb": self._on_error}
        settings: dict[str, Any] = {"message.timeout.ms": 0, **properties, **fixed}
        self._producer = Producer(settings)

    async def check_topic(self) -> None:
        """Waits for a broker, and refuses a topic that it neither has nor creates."""
        while True:
            await asyncio.sleep(0)
            try:
                error = self._producer.list_topics(self._topic, _METADATA_SECONDS).topics[self._topic].error
            except KafkaException:
                self._producer.poll(0)
                if not self._errors:
                    continue
                error = self._errors[0]
            if error is not None and _ends_the_run(error):
                raise self._refusal(error)
            return

    async def write(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """Returns once the broker has every key and value."""
        outcomes: list[KafkaError | None] = []
        for key, value in messages:
            self._producer.produce(
                self._topic, value, key, on_delivery=lambda fault, _: outcomes.append(fault)
            )
        while self._producer.flush(_POLL_SECONDS):  # noqa: ASYNC110 - librdkafka has no event to await
            await asyncio.sleep(0)
        for fault in outcomes:
            if fault is not None:
                raise self._refusal(fault)

    def _on_error(self, error: KafkaError) -> None:
        if _ends_the_run(error):
            self._errors = [error]

    def _refusal(self, error: KafkaError) -> Refusal:
        return Refusal(f"Kafka: decisions can't be written to the topic {self._topic}: {error.str()}")


def _ends_the_run(error: KafkaError) -> bool:
    return error.fatal() or error.code() in _MISTAKES


def _on_commit(error: KafkaError | None, _: list[TopicPartition]) -> None:
    if error is not None:  # The next commit includes these offsets, if the partitions are still ours.
        log.warning("Kafka: offsets were not committed: %s", error.str())


def _on_statistics(group: str, text: str) -> None:
    statistics = msgspec.json.decode(text)
    brokers = [broker for broker in statistics["brokers"].values() if broker["source"] != "logical"]
    KAFKA_BROKERS.labels(group).set(sum(broker["state"] == "UP" for broker in brokers))
    KAFKA_LAG.clear()
    for name, topic in statistics["topics"].items():
        for partition in topic["partitions"].values():
            if partition["desired"] and partition["hi_offset"] >= 0:
                done = max(partition["committed_offset"], partition["lo_offset"], 0)
                KAFKA_LAG.labels(name, partition["partition"]).set(max(partition["hi_offset"] - done, 0))
