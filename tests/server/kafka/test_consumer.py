"""Against librdkafka's built-in cluster, which speaks Kafka's protocol on loopback."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager, suppress
from itertools import count

import httpx
import pytest
from confluent_kafka import KafkaError

from swipewatch.domain.problems import Refusal
from swipewatch.server.kafka.clients import TopicReader
from swipewatch.server.kafka.consumer import read_topic
from tests.databases import run_sql
from tests.factories import adjustment, sent
from tests.processes import PROGRAM, environment, eventually, free_port
from tests.server.kafka.cluster import Cluster
from tests.serving import bearer


@pytest.fixture
def kafka():
    cluster = Cluster()
    yield cluster
    cluster.close()


@asynccontextmanager
async def consuming(runtime, kafka, decisions=None, **options):
    """Yields `until(check)`, which raises whatever has ended the consumer meanwhile."""

    async def until(check):
        async with asyncio.timeout(60):
            while not check():
                await asyncio.wait([reading], timeout=0.05)
                if reading.done():
                    reading.result()

    properties = {"bootstrap.servers": kafka.address, "fetch.wait.max.ms": "10"}
    reading = asyncio.create_task(read_topic(runtime, properties, "in", "swipewatch", decisions, **options))
    try:
        yield until
    finally:
        if reading.cancel():
            with suppress(asyncio.CancelledError):
                await reading


def test_messages_are_recorded_decided_or_kept_as_rejected(kafka, settings, tmp_path):
    good = sent(id="good")
    bad = sent(id="bad", amount="lots", card="4111111111111111")
    huge = sent(id="x" * 600_000, tags=5)
    telling = sent(id="4111111111111111", card="4111111111111111", tags=5)
    # They may arrive in any batches, and a batch of only bad ones isn't committed until a good one follows.
    kafka.send(good, b"\xff not JSON", bad, None, huge, telling, good)
    (tmp_path / "kafka.conf").write_text(
        "\ufeff# A comment\nenable.auto.commit = true\nstatistics.interval.ms=100"
    )
    port = free_port()
    options = ["--brokers", kafka.address, "--decisions", "out", "--config", tmp_path / "kafka.conf"]
    command = [PROGRAM, "consume", "in", *options, "--metrics-port", str(port)]

    def metrics(key=settings.admin_key):
        return httpx.get(f"http://127.0.0.1:{port}/metrics", headers=bearer(key), trust_env=False)

    with subprocess.Popen(command, env=environment(settings), stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: process.poll() is not None or kafka.committed() == 7)
            assert process.poll() is None, process.stderr.read()
            eventually(lambda: 'kafka_lag{partition="0",topic="in"} 0.0' in metrics().text)
            assert 'kafka_messages_total{state="REJECTED"} 4.0' in metrics().text
            assert metrics("wrong").status_code == 401
            decisions = kafka.decisions(6)

            kafka.go_down()
            eventually(lambda: 'kafka_brokers_up{group="swipewatch"} 0.0' in metrics().text)
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()
        log = process.stderr.read()
    assert "At kafka:in/0, offset 1" in log
    assert "4111111111111111" not in log
    assert run_sql(settings, "SELECT id, outcome FROM transactions") == [("good", "ALLOW")]
    kept = run_sql(settings, "SELECT source, line, rejected_rows::text FROM rejected_rows ORDER BY line")
    assert [row[:2] for row in kept] == [("kafka:in/0", offset) for offset in (1, 2, 4, 5)]
    assert "4111111111111111" not in str(kept)
    assert {(key, receipt["state"]) for key, receipt in decisions} == {
        (b"good", "RECORDED"),
        *((b"kafka:in/0/%d" % offset, "REJECTED") for offset in (1, 4, 5)),
        (b"bad", "REJECTED"),
        (b"good", "DUPLICATE"),
    }


async def test_an_adjustment_is_applied_and_its_receipt_has_a_key_of_its_own(kafka, runtime):
    kafka.send(sent(id="p", amount="400"), adjustment("p", "CLEARING", "430", id="c", occurredAt=1710000000))
    async with consuming(runtime, kafka, "out") as until:
        await until(lambda: kafka.committed() == 2)
    assert {key: receipt["state"] for key, receipt in kafka.decisions(2)} == {
        b"p": "RECORDED",
        b"p/c": "RECORDED",
    }
    assert run_sql(runtime.settings, "SELECT net_amount FROM transactions") == [(430,)]


async def test_an_offset_waits_for_the_database(kafka, runtime, caplog):
    await runtime.db.fetch(
        """CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'"""
    )
    await runtime.db.fetch("CREATE TRIGGER full_disk BEFORE UPDATE ON store EXECUTE FUNCTION full_disk()")
    kafka.send(sent(), sent())
    async with consuming(runtime, kafka) as until:
        await until(lambda: "disk is full" in caplog.text)
        assert kafka.committed() < 0
        await runtime.db.fetch("DROP TRIGGER full_disk ON store")
        await until(lambda: kafka.committed() == 2)
        kafka.send(None)
        await until(lambda: kafka.committed() == 3)
    assert run_sql(runtime.settings, "SELECT count(*) FROM transactions") == [(2,)]


async def test_an_unknown_property_is_named(runtime):
    with pytest.raises(Refusal, match=r"sasl\.pasword"):
        await read_topic(runtime, {"sasl.pasword": "x"}, "in", "swipewatch", None)


async def test_it_stops_without_committing_when_nearly_all_are_rejected(kafka, runtime):
    kafka.send(*[b"\0\0\0\0\7\x20" + b"4111111111111111"] * 50)
    with pytest.raises(Refusal, match=r"were rejected.*for Avro, set schema\.registry\.url.*--keep-going"):
        async with consuming(runtime, kafka) as until:
            await until(lambda: False)
    assert kafka.committed() < 0
    assert run_sql(runtime.settings, "SELECT DISTINCT content, text FROM rejected_rows") == [(None, None)]


async def test_it_can_be_told_to_keep_going(kafka, runtime):
    kafka.send(*[b"nonsense"] * 50)
    async with consuming(runtime, kafka, keep_going=True) as until:
        await until(lambda: kafka.committed() == 50)


async def test_a_few_bad_messages_wait_for_a_good_one_but_a_trickle_of_them_stops_it(kafka, runtime, caplog):
    async def trickle():
        for offset in range(3, 23):
            kafka.send(b"bad")
            await until(lambda offset=offset: f"offset {offset}:" in caplog.text)
        await until(lambda: False)

    async with consuming(runtime, kafka) as until:
        kafka.send(b"bad", b"bad")
        await until(lambda: "Rejected" in caplog.text)
        assert kafka.committed() < 0
        kafka.send(sent())
        await until(lambda: kafka.committed() == 3)
        with pytest.raises(Refusal, match="20 of the last 20"):
            await trickle()
    assert kafka.committed() == 3


@pytest.mark.parametrize("topic", ["in", "out"])
@pytest.mark.parametrize("error", [KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED])
async def test_a_wrong_topic_stops_it_before_anything_is_recorded(kafka, runtime, topic, error):
    kafka.send(sent())
    kafka.refuse(topic, error)
    with pytest.raises(Refusal, match=f"the topic {topic}"):
        async with consuming(runtime, kafka, "out") as until:
            await until(lambda: False)
    assert run_sql(runtime.settings, "SELECT id FROM transactions") == []


def test_an_assignment_is_not_left_for_the_closing_thread_where_it_can_hang(kafka, caplog):
    def closed_with_an_assignment():
        reader = TopicReader({"bootstrap.servers": kafka.address}, "in", f"group {next(groups)}")
        time.sleep(0.3)  # The assignment arrives while nothing is read, as during an outage of the database.
        reader.close()
        return [record.threadName for record in caplog.records if "Reading partitions" in record.message]

    groups = count()
    kafka.send(sent())
    caplog.set_level("INFO")
    assert eventually(closed_with_an_assignment) == ["MainThread"]


async def test_it_goes_on_after_an_outage_of_kafka(kafka, runtime, caplog):
    async with consuming(runtime, kafka, "out") as until:
        kafka.send(sent())
        await until(lambda: kafka.committed() == 1)
        kafka.go_down()
        await until(lambda: "refused" in caplog.text)
        kafka.come_back()
        kafka.send(sent())
        await until(lambda: kafka.committed() == 2)
    assert [receipt["state"] for _, receipt in kafka.decisions(2)] == ["RECORDED"] * 2
