"""Node, with the packages of tests/server/npm installed."""

import fcntl
import os
import subprocess
from functools import cache
from pathlib import Path

from swipewatch.embedded.programs import NODE, programs

FOLDER = Path(__file__).parent / "server" / "npm"


@cache
def node_options():
    """The `cwd` and `env` with which to run `node`."""
    options = {
        "cwd": FOLDER,
        "env": os.environ | {"PATH": f"{programs(NODE)}{os.pathsep}{os.environ['PATH']}"},
    }
    installed, lock = FOLDER / "node_modules" / ".package-lock.json", FOLDER / "package-lock.json"
    with lock.open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # Tests in another process may be installing them too.
        if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
            subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], **options, check=True)
    return options
