"""Sending alerts to webhooks."""
