"""What a part of the file must do to be exported, compared and applied. Each kind of entry has one."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from swipewatch.db.connection.database import Connection
from swipewatch.db.write.lock import Write
from swipewatch.domain.monitors import Monitor
from swipewatch.domain.rules import Rule
from swipewatch.rules_file.document import Faults


class Others(StrEnum):
    """What to do with a stored entry that the file lacks."""

    DELETE = "delete"
    KEEP = "keep"


class Verb(StrEnum):
    ADD = "add"
    CHANGE = "change"
    DELETE = "delete"


class Change(NamedTuple):
    verb: Verb
    kind: str  # As in "rule".
    name: str
    details: Sequence[str] = ()


class Section(Protocol):
    """It is made from the file's entries. `plan` comes before `stage`, and that before `commit`."""

    key: str

    async def export(self, connection: Connection) -> dict[str, object]:
        """The store's entries, as YAML values. None stands for one that the file has right already."""

    async def plan(self, connection: Connection, others: Others | None, faults: Faults) -> list[Change]:
        """Compares the file with the store, and checks all that `commit` will save."""

    async def stage(self, connection: Connection, author: str) -> None:
        """The part of saving that needs no write lock."""

    async def commit(self, write: Write, author: str) -> None:
        """The rest. Decisions wait meanwhile, so it must be brief."""


def require_choice(
    key: str, absent: Collection[Rule | Monitor], others: Others | None, faults: Faults
) -> None:
    """If the store has entries that a section lacks, the user must say what becomes of them."""
    if absent and others is None:
        names = ", ".join(f'"{each.name}" (saved by {each.saved_by})' for each in absent)
        faults.add(
            1, f"the store has {key} that the file lacks: {names}. Give --others delete or --others keep"
        )
