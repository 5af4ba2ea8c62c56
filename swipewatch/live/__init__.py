"""The response cache, the feeds behind subscriptions, and webhooks. All use of Redis is here."""
