"""The Starlette app: transports, keys, limits, the executor and health."""
