import asyncio
import gzip
import io
import json
import os
import signal
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlencode

import polars as pl
import pytest

from swipewatch.db.write.lock import writing
from swipewatch.ingest.files.formats.uploads import private_file
from swipewatch.server.uploads.job import read_job
from swipewatch.server.uploads.work import run_job
from tests.factories import sent
from tests.serving import bearer, serving, until

NUMBER = "4111111111111111"
UNCLEAR = (
    f"date,amount,card,cvv,shift\n01/02/2024,12.50,{NUMBER},987,late\n03/04/2024,abc,,,\n05/06/2024,3,,,\n"
)
PLAIN = "id,date,amount\na,2024-03-14,1\n"
IMPORTS = "{ imports { nodes { source state recorded } } }"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")


def options(*pairs):
    return {"Import-Options": urlencode(pairs)}


async def events(api, content, *pairs):
    response = await api.http.post("/import", content=content, headers=options(*pairs))
    assert response.status_code == 200, response.text
    assert NUMBER not in response.text
    return [json.loads(line) for line in response.text.splitlines() if line]


@pytest.fixture
def outcome(settings):
    """The last event of a job that runs in this process, which spares the start of another."""

    async def outcome(content, *pairs):
        told = []
        with private_file() as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            await run_job(settings, read_job(urlencode(pairs).encode(), "ann", "USD"), file, told.append)
        return json.loads(told[-1].as_line())

    return outcome


def holders():
    """The processes of this test that have an upload open."""
    children = (task.read_text().split() for task in Path("/proc/self/task").glob("*/children"))
    found = set()
    for pid in [os.getpid(), *(int(pid) for pids in children for pid in pids)]:
        for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
            if "memfd:upload" in os.path.realpath(descriptor):
                found.add(pid)
    return found


async def nothing_is_held():
    return not holders()


async def test_each_step_may_go_to_another_instance(api, settings):
    name = ("name", f"März {NUMBER}.csv")
    (asked,) = await events(api, UNCLEAR, name, ("dry-run", "true"))
    answers = [answer["arguments"][0] for answer in asked["doubts"][0]["answers"]]
    day_first = next((each["option"], each["value"]) for each in answers if each["value"].startswith("%d"))

    async with serving(settings) as other:
        *_, preview = await events(other, UNCLEAR, name, day_first, ("dry-run", "true"))
    assert [(each["field"], each["columns"]) for each in preview["mapping"]] == [
        ("occurredAt", "date"),
        ("amount", "amount"),
        ("card", "card"),
    ]
    first = preview["firstRows"][0]
    assert (first["occurredAt"], first["card"][-4:]) == ("2024-02-01T00:00:00Z", "1111")
    assert (list(preview["dropped"]), preview["attributes"]) == (["cvv"], ["shift"])
    assert (preview["readable"], preview["rejected"], preview["firstRejected"][0]["line"]) == (2, 1, 3)
    assert (await api.ask(IMPORTS))["imports"]["nodes"] == []

    api.http.headers.update(bearer(await api.new_key("ADMIN", "ann")))
    *progress, done = await events(api, gzip.compress(UNCLEAR.encode()), name, day_first)
    assert [(each["rows"], each["total"]) for each in progress] == [(0, 3), (3, 3)]
    assert (done["type"], done["recorded"], done["rejected"]) == ("imported", 2, 1)
    (stored,) = (await api.ask(IMPORTS))["imports"]["nodes"]
    assert stored["source"].startswith("März 411111******1111")
    log = await api.ask("{ auditLog(first: 1) { nodes { author action } } }")
    assert log["auditLog"]["nodes"] == [{"author": "ann", "action": "import"}]


async def test_the_preview_asks_about_rows_that_equal_stored_ones(outcome):
    await outcome("date,amount\n2024-03-14,1\n")
    asked = await outcome(PLAIN, ("dry-run", "true"))
    assert "Are such rows the same purchases?" in asked["doubts"][0]["text"]
    done = await outcome(PLAIN, ("equal-rows", "same"))
    assert (done["recorded"], done["duplicates"]) == (0, 1)


async def test_labels_are_read_from_parquet(outcome, record, ask):
    await record(sent(id="a"))
    pl.DataFrame({"id": ["a"]}).write_parquet(content := io.BytesIO())
    await outcome(content.getvalue(), ("as", "labels"), ("label", "fraud"))
    assert await ask('{ transaction(id: "a") { label } }') == {"transaction": {"label": "FRAUD"}}


async def test_only_an_admin_of_the_whole_store_may_upload(api):
    token = await api.ask(
        'mutation { createToken(name: "t", role: VIEWER, where: {account: ["a"]}) { token } }'
    )
    keys = [await api.new_key(role, role) for role in ("ANALYST", "INGEST")]
    for key, status in [*((key, 403) for key in [*keys, token["createToken"]["token"]]), ("unknown", 401)]:
        for method in "GET", "POST":
            response = await api.http.request(method, "/import", content=PLAIN, headers=bearer(key))
            assert response.status_code == status


async def test_a_mistake_in_the_request_is_named(api):
    for request, cause in [
        ({"headers": options(("as", "cats"))}, "--as: give one of transactions"),
        ({"headers": options(("time-zone", "Mars"))}, "--time-zone"),
        ({"headers": options(("dry-run", ""))}, "--dry-run: give one of true, false"),
        ({"headers": options(("dryrun", "true"))}, "--dryrun: there is no such option"),
        ({"headers": {"Import-Options": "name=%ff"}}, "not UTF-8"),
        ({"params": {"dry-run": "true"}}, "not in the address"),
        ({"content": None, "files": {"file": PLAIN.encode()}}, "not a form"),
    ]:
        response = await api.http.post("/import", **{"content": PLAIN} | request)
        assert cause in response.json()["errors"][0]["message"]
    assert (await api.ask(IMPORTS))["imports"]["nodes"] == []


@pytest.mark.limits(upload_bytes=2**20)
async def test_a_file_over_the_limit_is_refused_packed_or_not(api, outcome):
    assert (await api.http.get("/import")).json()["maxBytes"] == 2**20
    large = PLAIN.encode() * 50_000
    assert (await api.http.post("/import", content=large)).status_code == 413
    with zipfile.ZipFile(workbook := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet1.xml", large)
        archive.writestr("workbook.xml", "")
    for packed in gzip.compress(large), workbook.getvalue():
        refused = await outcome(packed)
        assert refused["code"] == "TOO_LARGE"
        assert "limit of 1 MiB" in refused["message"]


@on_linux
async def test_a_file_that_is_cut_short_on_its_way_is_not_imported(api):
    _, writer = await asyncio.open_connection("127.0.0.1", api.port)
    head = (
        f"POST /import HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {api.key}\r\nContent-Length: 999\r\n\r\n"
    )
    writer.write((head + PLAIN).encode())
    await until(lambda: asyncio.to_thread(holders))
    writer.close()
    await until(nothing_is_held)
    assert (await api.ask(IMPORTS))["imports"]["nodes"] == []


@on_linux
@pytest.mark.limits(uploads_at_once=1, upload_silence_seconds=0.05)
@pytest.mark.parametrize("ending", ["the client leaves", "the process is killed"])
async def test_nothing_of_an_upload_outlives_its_request(api, db, ending):
    # The write lock holds the import up.
    async with writing(db), api.http.stream("POST", "/import", content=PLAIN) as response:
        lines = response.aiter_lines()
        assert await anext(lines) == ""
        while not await anext(lines):
            pass
        (child,) = holders() - {os.getpid()}
        assert os.getsid(child) == child
        assert os.getpriority(os.PRIO_PROCESS, child) > os.getpriority(os.PRIO_PROCESS, 0) or os.nice(0) == 19
        assert (await api.http.post("/import", content=PLAIN)).status_code == 503
        if ending == "the process is killed":
            os.kill(child, signal.SIGKILL)
            assert [json.loads(line)["code"] async for line in lines if line] == ["INTERNAL"]
        else:
            await response.aclose()
        await until(nothing_is_held)
    assert (await api.ask(IMPORTS))["imports"]["nodes"] == []
