"""How requests and replies travel: HTTP, WebSocket, server-sent events, `/ingest` and `/export`."""
