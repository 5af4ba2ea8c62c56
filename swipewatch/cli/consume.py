"""`swipewatch consume`."""

from pathlib import Path

from swipewatch.cli.store import ready_runtime
from swipewatch.domain.problems import Refusal
from swipewatch.server.kafka import read_topic
from swipewatch.server.logs import configure_logs


async def consume(
    topic: str,
    /,
    *,
    brokers: str,
    group: str = "swipewatch",
    decisions: str | None = None,
    config: Path | None = None,
) -> None:
    """Record and decide the transactions of a Kafka topic. Each message is one, as JSON.

    Args:
        topic: The topic to read. A new group starts at its beginning.
        brokers: HOST:PORT, or several joined by commas.
        group: The consumer group. Start several commands with the same one to share the partitions.
        decisions: A topic to write each message's receipt to, keyed by the transaction's id.
        config: A file of librdkafka properties, NAME=VALUE on each line: for TLS and SASL.
    """
    if decisions == topic:
        raise Refusal("--decisions must name another topic than the one that is read")
    properties = {"bootstrap.servers": brokers} | (_read_properties(config) if config else {})
    async with ready_runtime() as runtime:
        configure_logs(runtime.settings)
        await read_topic(runtime, properties, topic, group, decisions)


def _read_properties(file: Path) -> dict[str, str]:
    properties = {}
    for number, line in enumerate(map(str.strip, file.read_text().splitlines()), 1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise Refusal(f"{file}, line {number}: expected NAME=VALUE")
            properties[name.strip()] = value.strip()
    return properties
