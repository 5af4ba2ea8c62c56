"""`swipewatch serve` as real processes."""

import json
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg

from tests.databases import run_sql
from tests.factories import sent
from tests.processes import eventually


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_sigterm_finishes_requests_ends_streams_and_logs_nothing_secret(serve, settings):
    server = serve(log_json=True)
    server.http.get("/graphql", params={"query": '{ card(id: "4111111111111111") { secretField } }'})
    live = {
        "json": {"query": "subscription { activity { __typename } }"},
        "headers": {"Accept": "text/event-stream"},
    }
    with server.http.stream("POST", "/graphql", **live) as stream, ThreadPoolExecutor() as threads:
        with psycopg.connect(settings.database_url) as connection:
            connection.execute("LOCK TABLE ledger")
            reply = threads.submit(server.http.post, "/ingest", content=json.dumps(sent()))
            waiting = "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'ledger'::regclass"
            eventually(lambda: run_sql(settings, waiting))
            server.process.terminate()
            eventually(lambda: refuses_connections(server.port))
            assert b"complete" not in stream.read()
        assert reply.result().json()["state"] == "RECORDED"
    assert server.process.wait(60) == 0

    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert "ERROR" not in {line["level"] for line in lines}
    assert re.search("Serving from .*(PostgreSQL|TimescaleDB|Citus)", log)
    assert not re.search(f"41111111|secretField|{server.key}", log)


def test_workers_add_up_their_metrics_and_do_not_outlive_a_killed_supervisor(serve):
    server = serve("--workers", "2")
    eventually(lambda: "Listening" in server.log.read_text())
    fresh = {"headers": server.headers, "trust_env": False, "verify": False}
    with ThreadPoolExecutor(8) as threads:
        for _ in range(40):
            threads.submit(httpx.post, f"{server.url}/ingest", content=json.dumps(sent()), **fresh)
    for _ in range(4):
        metrics = httpx.get(f"{server.url}/metrics", **fresh).text
        assert 'swipewatch_transactions_total{state="RECORDED"} 40.0' in metrics
        assert 'swipewatch_decisions_total{outcome="ALLOW"} 40.0' in metrics
        assert "swipewatch_rollup_lag_seconds " in metrics

    os.kill(server.process.pid, signal.SIGKILL)
    eventually(lambda: refuses_connections(server.port))
