"""One server's process: started apart from the command that needs it, and stopped by any other.

A server inherits a lock on `<name>.lock`, so the lock is held exactly while one of its processes
lives. Unlike a process id, that stays true after a kill -9 or a reboot.
"""

import os
import pwd
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swipewatch.domain.problems import Refusal
from swipewatch.locks import holding, is_held

# A child is put in its folder before it gives up root. By this name it reaches the folder even when
# one above is closed to it.
HERE = "/proc/self/cwd" if sys.platform == "linux" else "."
_PAUSE = 0.02


@dataclass(frozen=True)
class Process:
    home: Path  # The server's own folder, in the data folder. Its lock and log lie beside it.
    pid_name: str

    @property
    def lock(self) -> Path:
        return self.home.with_suffix(".lock")

    @property
    def log(self) -> Path:
        return self.home.with_suffix(".log")

    def is_alive(self) -> bool:
        return is_held(self.lock)

    def pid(self) -> int | None:
        with suppress(FileNotFoundError, ValueError):
            return int((self.home / self.pid_name).read_text().partition("\n")[0])
        return None

    def make_folder(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        if account := self._account():
            os.chown(folder, account.pw_uid, account.pw_gid)

    def run(self, command: Sequence[str | Path], folder: Path) -> None:
        """Runs one of the server's tools to its end."""
        if self._spawn(command, folder).wait():
            raise self._failure()

    def start(self, command: Callable[[], Sequence[str | Path]], is_ready: Callable[[], bool]) -> None:
        """Returns once the server answers, starting it unless it runs."""
        started = False
        while not (self.is_alive() and is_ready()):
            if not self.is_alive():
                if started:
                    raise self._failure()
                (self.home / self.pid_name).unlink(missing_ok=True)
                server = self._spawn(command(), self.home)
                threading.Thread(target=server.wait, daemon=True).start()  # Leaves no zombie.
                started = True
            time.sleep(_PAUSE)

    def stop(self) -> None:
        told = None
        while self.is_alive():
            if (pid := self.pid()) and pid != told:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)  # To both servers: end all sessions and shut down cleanly.
                told = pid
            time.sleep(_PAUSE)

    def _spawn(self, command: Sequence[str | Path], folder: Path) -> subprocess.Popen[bytes]:
        account = self._account()
        self.log.touch(mode=0o600)
        with holding(self.lock) as lock, self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=folder,
                env={"LC_ALL": "C", "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,  # Ctrl-C must not reach it while commands still drain.
                user=account.pw_uid if account else None,
                group=account.pw_gid if account else None,
                extra_groups=[] if account else None,
            )

    def _account(self) -> pwd.struct_passwd | None:
        """Whom root runs a server as, since PostgreSQL refuses root."""
        if os.geteuid() != 0:
            return None
        owner = self.home.parent.stat().st_uid
        return pwd.getpwuid(owner) if owner else pwd.getpwnam("nobody")

    def _failure(self) -> Refusal:
        lines = self.log.read_text(errors="replace").splitlines()[-3:]
        return Refusal(f"the embedded {self.home.name} did not start. {self.log} ends: {' | '.join(lines)}")
