"""Against librdkafka's built-in cluster, which speaks Kafka's protocol on loopback."""

import asyncio
import json
import subprocess
from contextlib import suppress

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from swipewatch.domain.problems import Refusal
from swipewatch.server.kafka import read_topic
from tests.databases import run_sql
from tests.factories import sent
from tests.processes import PROGRAM, environment, eventually


class Cluster:
    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})
        (broker,) = self.producer.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        self.reader = Consumer({"bootstrap.servers": self.address, "group.id": "swipewatch"})

    def send(self, *messages):
        for message in messages:
            self.producer.produce(
                "in", json.dumps(message) if isinstance(message, dict) else message, partition=0
            )
        assert self.producer.flush(10) == 0

    def committed(self):
        return self.reader.committed([TopicPartition("in", 0)], timeout=10)[0].offset

    def decisions(self, count):
        self.reader.assign([TopicPartition("out", partition, 0) for partition in range(4)])
        return [(message.key(), json.loads(message.value())) for message in self.reader.consume(count, 10)]


@pytest.fixture
def kafka():
    cluster = Cluster()
    yield cluster
    cluster.reader.close()


def test_messages_are_recorded_decided_or_kept_as_rejected(kafka, settings, tmp_path):
    good = sent(id="good")
    bad = sent(id="bad", amount="lots", card="4111111111111111")
    huge = sent(id="x" * 600_000, tags=5)
    telling = sent(id="4111111111111111", card="4111111111111111", tags=5)
    kafka.send(good, b"\xff not JSON", bad, good, huge, telling, None)
    (tmp_path / "kafka.conf").write_text("# A comment\nenable.auto.offset.store = false\n")
    options = ["--brokers", kafka.address, "--decisions", "out", "--config", tmp_path / "kafka.conf"]
    with subprocess.Popen([PROGRAM, "consume", "in", *options], env=environment(settings)) as process:
        try:
            eventually(lambda: process.poll() is not None or kafka.committed() == 7)
            assert process.poll() is None
        finally:
            process.terminate()
    assert run_sql(settings, "SELECT id, outcome FROM transactions") == [("good", "ALLOW")]
    kept = run_sql(settings, "SELECT source, line, rejected_rows::text FROM rejected_rows ORDER BY line")
    assert [row[:2] for row in kept] == [("kafka:in/0", offset) for offset in (1, 2, 4, 5)]
    assert "4111111111111111" not in str(kept)
    assert {(key, receipt["state"]) for key, receipt in kafka.decisions(6)} == {
        (b"good", "RECORDED"),
        (None, "REJECTED"),
        (b"bad", "REJECTED"),
        (b"good", "DUPLICATE"),
    }


async def test_an_offset_waits_for_the_database(kafka, runtime, caplog):
    async def until(check):
        async with asyncio.timeout(60):
            while not check():
                await asyncio.wait([reading], timeout=0.05)
                assert not reading.done(), reading.result()

    await runtime.db.fetch(
        """CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'"""
    )
    await runtime.db.fetch("CREATE TRIGGER full_disk BEFORE INSERT ON ledger EXECUTE FUNCTION full_disk()")
    kafka.send(sent(), sent())
    properties = {"bootstrap.servers": kafka.address}
    reading = asyncio.create_task(read_topic(runtime, properties, "in", "swipewatch", None))
    try:
        await until(lambda: "disk is full" in caplog.text)
        assert kafka.committed() < 0
        await runtime.db.fetch("DROP TRIGGER full_disk ON ledger")
        await until(lambda: kafka.committed() == 2)
        kafka.send(None)
        await until(lambda: kafka.committed() == 3)
    finally:
        reading.cancel()
        with suppress(asyncio.CancelledError):
            await reading
    assert run_sql(runtime.settings, "SELECT count(*) FROM transactions") == [(2,)]


async def test_an_unknown_property_is_named(runtime):
    with pytest.raises(Refusal, match=r"sasl\.pasword"):
        await read_topic(runtime, {"sasl.pasword": "x"}, "in", "swipewatch", None)
