"""Reaching PostgreSQL: pools, failover, replicas, codecs and leases."""
