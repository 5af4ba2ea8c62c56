"""`swipewatch consume`."""

import asyncio
import re
import signal
from contextlib import nullcontext, suppress
from pathlib import Path

from cyclopts.types import Port

from swipewatch.cli.store import read_settings, ready_runtime
from swipewatch.domain.problems import Refusal
from swipewatch.server.kafka.consumer import read_topic
from swipewatch.server.logs import configure_logs
from swipewatch.server.metrics_server import serving_metrics

# The client takes these properties only as Python objects.
_PYTHON_ONLY = re.compile(r"\w+_cb|on_\w+|default\.topic\.config")


async def consume(
    topic: str,
    /,
    *,
    brokers: str,
    group: str = "swipewatch",
    decisions: str | None = None,
    config: Path | None = None,
    keep_going: bool = False,
    metrics_port: Port | None = None,
    metrics_host: str = "127.0.0.1",
) -> None:
    """Record and decide the transactions of a Kafka topic. Each message is one, as JSON or Avro.

    Args:
        topic: The topic to read. A new group starts at its beginning.
        brokers: HOST:PORT, or several joined by commas.
        group: The consumer group. Start several commands with the same one to share the partitions.
        decisions: A topic to write each message's receipt to, keyed by the transaction's id.
        config: A file of properties, NAME=VALUE on each line: for TLS, SASL and a schema registry.
        keep_going: Commit and go on even if nearly every message is rejected.
        metrics_port: Serve /metrics and /healthz on this port.
        metrics_host: The address to serve them on.
    """
    for name, value in {"the topic": topic, "--brokers": brokers, "--group": group}.items():
        if not value.strip():
            raise Refusal(f"{name} can't be empty")
    if re.search(r"\b(?!(sasl_)?(plaintext|ssl):)\w+://", brokers, re.IGNORECASE):
        raise Refusal("--brokers must look like HOST:PORT, or several joined by commas")
    if decisions == topic:
        raise Refusal("--decisions must name another topic than the one that is read")
    properties = {"bootstrap.servers": brokers} | (_read_properties(config) if config else {})
    configure_logs(read_settings())
    async with (
        ready_runtime() as runtime,
        serving_metrics(runtime, metrics_host, metrics_port) if metrics_port else nullcontext(),
    ):
        reading = asyncio.create_task(
            read_topic(runtime, properties, topic, group, decisions, keep_going=keep_going)
        )
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, reading.cancel)
        with suppress(asyncio.CancelledError):
            await reading


def _read_properties(file: Path) -> dict[str, str]:
    properties = {}
    for number, line in enumerate(map(str.strip, _text_of(file).splitlines()), 1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise Refusal(f"{file}, line {number}: expected NAME=VALUE")
            if _PYTHON_ONLY.fullmatch(name.strip()):
                raise Refusal(f"{file}, line {number}: {name.strip()} can't be set in a file")
            properties[name.strip()] = value.strip()
    return properties


def _text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise Refusal(f"{file} is not UTF-8 text") from None
