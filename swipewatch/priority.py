"""Makes a helper process give way to decisions."""

import os
from contextlib import suppress
from pathlib import Path

_NICENESS = 10


def give_way() -> None:
    """Lowers this process's priority, in a session of its own, which no Ctrl-C reaches.

    Linux may share the cores out among sessions first. In the server's session a helper would use up the
    server's share, however nice it was, and in its own it needs that session's niceness set too.
    """
    os.nice(_NICENESS)
    if os.getsid(0) != os.getpid():
        os.setsid()
    with suppress(OSError):  # Not every system groups by session.
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
