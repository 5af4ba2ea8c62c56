"""The protocols' own npm packages, against us."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.factories import sent
from tests.node import node_options
from tests.serving import MANUAL, PATIENCE


@pytest.fixture(scope="module")
def node():
    """`await node(script, *arguments)`: the JSON that it prints."""

    async def node(*arguments):
        options = {**node_options(), "check": True, "stdout": subprocess.PIPE, "timeout": 60}
        return json.loads((await asyncio.to_thread(subprocess.run, ["node", *arguments], **options)).stdout)

    return node


async def test_every_audit_of_graphql_http_passes(api, node):
    results = await node("audit.js", f"{api.url}/graphql", api.key)
    assert len(results) > 50
    assert [result for result in results if result["status"] != "ok"] == []


@pytest.mark.parametrize("transport", ["ws", "sse"])
async def test_the_reference_client_follows_a_live_query_and_resumes_alerts(api, node, transport):
    await api.flag_all()
    assert await node("clients.js", f"{api.url}/graphql", api.key, transport) == {
        "counts": [0, 1],
        "alerts": ["first", "second"],
        "refusal": "INVALID",
    }


async def test_apollo_sends_a_batch_in_one_request(api, node):
    assert await node("batch.js", f"{api.url}/graphql", api.key) == {
        "requests": 1,
        "results": [0, "Query", "INVALID", "RECORDED"],
    }


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
async def test_the_manuals_curl_commands_work(api, tmp_path):
    (tmp_path / "transactions.ndjson").write_text(json.dumps(sent()))
    commands = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    for command, expected in zip(commands, [b'"state":"RECORDED"', b'{"count":1}'], strict=True):
        curl = await asyncio.create_subprocess_shell(
            "exec " + command.replace("http://127.0.0.1:8000", api.url),
            env={"PATH": os.environ["PATH"], "KEY": api.key},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
        )
        try:
            assert await asyncio.wait_for(curl.stdout.readuntil(expected), PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                curl.kill()
            await curl.wait()
