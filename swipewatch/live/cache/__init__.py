"""The response cache, in memory and in Redis."""
