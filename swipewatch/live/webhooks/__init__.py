"""Sending alerts, case events and incidents to webhooks."""
