"""Who is asking."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    ADMIN = "ADMIN"
    ANALYST = "ANALYST"
    REVIEWER = "REVIEWER"
    INGEST = "INGEST"
    VIEWER = "VIEWER"
    ANONYMOUS = "ANONYMOUS"


@dataclass(frozen=True, slots=True)
class Caller:
    name: str  # The key's name: the author of what this caller changes.
    role: Role


COMMAND_LINE = "command line"  # The name under which the `swipewatch` command makes changes.
