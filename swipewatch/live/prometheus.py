"""Every Prometheus metric that a process counts for itself."""

import collections
from collections.abc import Sequence

from prometheus_client import Counter, Gauge, Histogram

from swipewatch.domain.transaction import Receipt, ReceiptState

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

REQUESTS = Histogram(
    "swipewatch_request_seconds",
    "Time to answer a request. Kind: query, mutation, ingest or processor. Cache: hit, miss or none.",
    ["kind", "cache"],
    buckets=_SECONDS,
)
REFUSALS = Counter("swipewatch_refusals", "Requests refused before they ran, by error code.", ["code"])
TRANSACTIONS = Counter("swipewatch_transactions", "Live transactions, by the receipt's state.", ["state"])
ADJUSTMENTS = Counter("swipewatch_adjustments", "Live adjustments, by the receipt's state.", ["state"])
DECISIONS = Counter("swipewatch_decisions", "Decisions, by outcome.", ["outcome"])
DECISION_SECONDS = Histogram(
    "swipewatch_decision_seconds", "The longest wait for a receipt, in each commit.", buckets=_SECONDS
)
PROCESSOR_CALLS = Counter(
    "swipewatch_processor_calls", "Calls by processors, by result.", ["processor", "result"]
)
SUBSCRIBERS = Gauge("swipewatch_subscribers", "Open subscriptions.", multiprocess_mode="livesum")
WEBHOOK_ATTEMPTS = Counter("swipewatch_webhook_attempts", "Webhook calls, by result.", ["result"])
WEBHOOK_FAILURES = Counter("swipewatch_webhook_failures", "Deliveries that were given up.")
KAFKA_MESSAGES = Counter("swipewatch_kafka_messages", "Kafka messages, by the receipt's state.", ["state"])
KAFKA_LAG = Gauge("swipewatch_kafka_lag", "Messages past the committed offset.", ["topic", "partition"])
KAFKA_BROKERS = Gauge("swipewatch_kafka_brokers_up", "Brokers that the consumer is connected to.", ["group"])


def count_receipts(receipts: Sequence[Receipt], seconds: float, *, adjusting: bool) -> None:
    """For one commit of live transactions, or of adjustments."""
    DECISION_SECONDS.observe(seconds)
    for state, count in collections.Counter(receipt.state for receipt in receipts).items():
        (ADJUSTMENTS if adjusting else TRANSACTIONS).labels(state).inc(count)
    decided = (r.stored.outcome for r in receipts if r.state is ReceiptState.RECORDED and r.stored)
    for outcome, count in collections.Counter(decided).items():
        DECISIONS.labels(outcome).inc(count)
