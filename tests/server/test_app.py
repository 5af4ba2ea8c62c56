import asyncio
import logging

import pytest

from swipewatch.server import static_files
from swipewatch.server.logs import LineFormatter
from tests import databases

BROWSER = {"Accept": "text/html,*/*;q=0.8"}


async def test_without_postgresql_it_is_alive_but_not_ready_and_recovers_by_itself(api, servers, settings):
    name = databases.name_of(settings)
    assert (await api.http.get("/readyz")).is_success
    databases.run_sql(servers, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    databases.run_sql(
        servers, "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE datname = %s", name
    )
    assert (await api.http.get("/healthz")).is_success
    for refused in [await api.http.get("/readyz"), await api.post("{ __typename }")]:
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    databases.run_sql(servers, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert await api.ask("{ __typename }") == {"__typename": "Query"}


@pytest.mark.skipif(not static_files.FOLDER.is_dir(), reason="the web pages are not built")
async def test_a_browser_gets_the_pages_under_a_strict_policy(api):
    del api.http.headers["Authorization"]
    for path, name in {"/": "index.html", "/alerts/12": "index.html", "/graphql": "graphiql.html"}.items():
        response = await api.http.get(path, headers=BROWSER)
        assert response.content == (static_files.FOLDER / name).read_bytes()
        assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]

    script = max((static_files.FOLDER / "assets").glob("*.js"), key=lambda path: path.stat().st_size)
    response = await api.http.get(f"/assets/{script.name}")
    assert response.content == script.read_bytes()
    assert response.headers["content-encoding"] == "gzip"
    assert "immutable" in response.headers["cache-control"]
    for path in ["/assets/missing.js", "/assets/%2e%2e/%2e%2e/app.py", "/%00"]:
        assert (await api.http.get(path)).status_code == 404


@pytest.mark.parametrize("as_json", [False, True])
def test_no_part_of_a_log_line_keeps_a_card_number(as_json):
    number = "4111 1111 1111 1111"
    failure = ValueError, ValueError(number), None
    record = logging.makeLogRecord({"msg": "saw %s", "args": (number,), "exc_info": failure, "card": number})
    assert LineFormatter(as_json=as_json).format(record).count("**** **** **** ****") == 3


async def test_headers_without_end_are_cut_off(api):
    reader, writer = await asyncio.open_connection("127.0.0.1", api.port)
    reply = asyncio.create_task(reader.read(1000))
    writer.write(b"GET /healthz HTTP/1.1\r\nx: ")
    for _ in range(100):
        writer.write(b"x" * 2**14)
        if (await asyncio.wait([reply], timeout=0.02))[0]:
            break
    assert b"over the limit of 64 KiB" in reply.result()
    writer.close()
