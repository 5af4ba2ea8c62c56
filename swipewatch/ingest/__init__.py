"""Mutations, NDJSON, files and Kafka become one validated batch for one writer."""
