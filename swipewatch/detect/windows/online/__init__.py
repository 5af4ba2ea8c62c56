"""Windows for live decisions, from recent history that the process caches."""
