"""The exemptions in force, held in memory so that a decision reads no table for them."""

from datetime import datetime

from swipewatch.db.tables import exemptions
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import Write
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.topics import Topic


class HeldExemptions:
    def __init__(self) -> None:
        self._expiries: dict[tuple[str, str | None], datetime] = {}
        self._history: object = None
        self._version = 0
        self._now = EARLIEST

    async def refresh(self, write: Write) -> None:
        history, version = (write.epoch, write.topics.get(HISTORY)), write.topics.get(Topic.EXEMPTIONS, 0)
        self._now = write.now
        if (history, version) == (self._history, self._version):
            return
        # Erasure deletes rows and a restore replaces them, so after either all are read again.
        since = self._version if history == self._history else None
        changed = await exemptions.changed_since(write.connection, since) if version else []
        kept = {} if since is None else {key: end for key, end in self._expiries.items() if end > write.now}
        self._expiries = kept | {(each.rule, each.card): each.expires_at for each in changed}
        self._history, self._version = history, version

    def covers(self, rule: str, card: str | None) -> bool:
        """As of the last refresh."""
        expires_at = self._expiries.get((rule, card))
        return expires_at is not None and expires_at > self._now
