"""What a subscription asks to follow. The server does the following, once for all who ask the same."""

from typing import NamedTuple

from swipewatch.domain.filter import Filter


class AlertStream(NamedTuple):
    filter: Filter
    after: str | None
