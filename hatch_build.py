"""Builds web/ into the package. Node comes from conda-forge, so that building needs only Python."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STATIC = "swipewatch/server/static"


class WebBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from swipewatch.embedded.programs import NODE, programs

        node = programs(NODE)
        env = {**os.environ, "PATH": f"{node}{os.pathsep}{os.environ['PATH']}"}
        # In a copy, so that a developer's own node_modules is neither used nor disturbed.
        with tempfile.TemporaryDirectory() as scratch:
            web = Path(scratch, "web")
            shutil.copytree(Path(self.root, "web"), web, ignore=shutil.ignore_patterns("node_modules"))
            for command in (["ci", "--omit=dev", "--no-audit", "--no-fund"], ["run", "build"]):
                subprocess.run([node / "npm", *command], cwd=web, env=env, check=True)
            shutil.rmtree(Path(self.root, STATIC), ignore_errors=True)
            shutil.move(Path(scratch, STATIC), Path(self.root, STATIC))
        build_data["artifacts"].append(f"/{STATIC}")
