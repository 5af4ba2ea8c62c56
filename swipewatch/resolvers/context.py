"""What one request, or one event of a subscription, knows and has read."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter, In
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import Span
from swipewatch.domain.topics import Topic
from swipewatch.resolvers.runtime import Runtime

MAX_ANALYSES = 25


@dataclass(slots=True)
class Footprint:
    """What an answer depends on, from which the cache tells when it is outdated."""

    # A change to a transaction that occurred in one of these may change the answer.
    spans: set[Span] = field(default_factory=set)
    topics: set[Topic] = field(default_factory=set)
    # The whole second used as "now", if any. The answer is valid until that second.
    clock: datetime | None = None


@dataclass(slots=True)
class Context:
    runtime: Runtime
    caller: Caller
    footprint: Footprint = field(default_factory=Footprint)
    points: int = 0  # The points in all of this request's series so far.
    analyses: int = 0  # See `count_analysis`.
    # Parsed `where` inputs by `id()`. Each input is kept too, so that its `id()` can't be reused.
    filters: dict[int, tuple[object, Filter]] = field(default_factory=dict)
    # The filter of the caller's scope. `server.execution.access` reads it before any resolver runs.
    scope_filter: Filter | None = None

    @property
    def scope(self) -> Filter | None:
        """None if the caller sees the whole store."""
        if self.caller.scope and self.scope_filter is None:
            raise RuntimeError("the caller's scope has not been read")
        return self.scope_filter

    @property
    def own_accounts(self) -> frozenset[str] | None:
        """The accounts whose names, attributes and recurring payments the caller sees. None stands for all.

        A scope has them only if it is of whole accounts: a merchant's says nothing more of its customers.
        """
        if self.scope is None:
            return None
        match self.scope.tests:
            case [In(Facet(Dimension.ACCOUNT), accounts)]:
                return frozenset(filter(None, accounts))
        return frozenset()

    def sees_account(self, id: str) -> bool:
        accounts = self.own_accounts
        return accounts is None or id in accounts

    def count_analysis(self) -> None:
        """For a field that scans by itself and shares no batch, so a long list of them would take minutes."""
        self.analyses += 1
        if self.analyses > MAX_ANALYSES:
            raise Refusal(
                f"a request may have {MAX_ANALYSES} rings, charts, causes and backtests of monitors in all: "
                "ask for fewer at a time",
                code="LIMIT",
            )

    def now(self) -> datetime:
        """The next whole second: the same for every field of the request."""
        if self.footprint.clock is None:
            self.footprint.clock = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
        return self.footprint.clock

    @property
    def order_salt(self) -> str | None:
        """If set, sort cards and accounts by a hash with this salt: their true order would betray them."""
        return self.runtime.secret.derive("ties").hex() if self.caller.role is Role.ANONYMOUS else None
