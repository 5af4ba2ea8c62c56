"""The protocols' own npm packages, against us."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from swipewatch.embedded.programs import NODE, programs

FOLDER = Path(__file__).with_name("npm")


@pytest.fixture(scope="module")
def node():
    """`await node(script, *arguments)`: the JSON that it prints."""
    env = os.environ | {"PATH": f"{programs(NODE)}{os.pathsep}{os.environ['PATH']}"}
    installed = FOLDER / "node_modules" / ".package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < (FOLDER / "package-lock.json").stat().st_mtime:
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=FOLDER, env=env, check=True)

    async def node(*arguments):
        options = {"cwd": FOLDER, "env": env, "check": True, "stdout": subprocess.PIPE, "timeout": 60}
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
