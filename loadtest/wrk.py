"""As many requests as a server will take. Sent by wrk: k6 would spend more CPU than the server."""

import random
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import msgspec

from loadtest.samples import Json
from loadtest.servers import Server, WrongAnswer, children_cpu_seconds
from swipewatch.embedded.programs import programs

# wrk.lua replaces these in each request.
UNIQUE = "@UNIQUE@"
NOW = "@NOW@"

_SCRIPT = Path(__file__).with_name("wrk.lua")


@dataclass(frozen=True)
class Load:
    server: Server
    bodies: list[bytes]
    connections: int
    expected: str  # Text that every reply must hold.
    cache: str = ""  # The X-Cache header that every reply must have, if any.
    path: str = "/graphql"


class Rate(NamedTuple):
    per_second: float
    p99_milliseconds: float
    cpu_microseconds: float  # For each request, in the server's own processes.
    generator_cores: float  # Near 1, wrk is the limit and the rate says nothing of the server.


def bodies(document: str, variables: list[Json]) -> list[bytes]:
    return [msgspec.json.encode({"query": document, "variables": each}) for each in variables]


def hammer(load: Load, seconds: int) -> Rate:
    with NamedTemporaryFile() as file:
        # From another place each time, or every round would ask for the keys that the last one warmed.
        cut = random.randrange(len(load.bodies))
        file.write(b"\n".join(load.bodies[cut:] + load.bodies[:cut]))
        file.flush()
        command = [
            *(str(programs("wrk") / "wrk"), f"--script={_SCRIPT}", "--threads=1", "--timeout=60s"),
            *(f"--connections={load.connections}", f"--duration={seconds}s"),
            *(f"--header=Authorization: Bearer {load.server.key}", "--header=Content-Type: application/json"),
            *(load.server.url + load.path, "--", file.name, secrets.token_hex(4), load.expected, load.cache),
        ]
        wrk_before, server_before = children_cpu_seconds(), load.server.cpu_seconds()
        output = subprocess.check_output(command, text=True, errors="replace")
    requests, microseconds, p99, wrong, example = output.partition("RESULT ")[2].split(" ", 4)
    if not int(requests):
        raise WrongAnswer(f"no reply came in {seconds} s: is the machine busy? Try more --seconds")
    if int(wrong):
        raise WrongAnswer(f"{wrong} of {requests} replies were wrong or lost. {example}")
    elapsed = int(microseconds) / 1e6
    cpu = (load.server.cpu_seconds() - server_before) * 1e6 / int(requests)
    return Rate(
        int(requests) / elapsed, int(p99) / 1000, cpu, (children_cpu_seconds() - wrk_before) / elapsed
    )
