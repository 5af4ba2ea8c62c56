"""Transactions from a Kafka topic, for `swipewatch consume`."""
