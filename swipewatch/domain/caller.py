"""Who is asking."""

from dataclasses import dataclass, field
from enum import StrEnum

from swipewatch.domain.scope import Reveal, Scope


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
    scope: Scope | None = field(default=None, kw_only=True)  # None for the whole store.

    @property
    def revealed(self) -> frozenset[Reveal] | None:
        return self.scope.revealed if self.scope else None

    @property
    def audience(self) -> tuple[str, ...]:
        """Equal for callers who get the same answers, and who may therefore share them."""
        return (self.role, self.scope.where, *sorted(self.scope.revealed)) if self.scope else (self.role,)


COMMAND_LINE = "command line"  # The name under which the `swipewatch` command makes changes.
