"""Runs `swipewatch` in a process of its own, forked from one that has already imported the slow libraries."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

_forks = multiprocessing.get_context("forkserver")
# Polars and LightGBM start threads, so they can't be imported before a fork.
_forks.set_forkserver_preload(["pytest", "swipewatch.cli.main", "swipewatch.cli.query"])


def run_command(arguments, environment, input):
    with TemporaryDirectory() as folder:
        streams = stdin, stdout, stderr = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        stdin.write_text(input)
        process = _forks.Process(target=_main, args=(arguments, environment, streams))
        process.start()
        try:
            process.join(120)
            assert process.exitcode is not None, f"{arguments} did not end"
        finally:
            process.kill()
        return CompletedProcess(arguments, process.exitcode, stdout.read_text(), stderr.read_text())


def _main(arguments, environment, streams):
    from swipewatch.cli.main import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0)
    sys.argv = ["swipewatch", *arguments]
    os.environ.clear()
    os.environ.update(environment)
    del os.environ["PYTEST_VERSION"]  # Or Cyclopts warns that it reads sys.argv in a test.
    main()
