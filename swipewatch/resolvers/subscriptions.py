"""What a subscription's resolver returns: a description of the stream, which `server` then runs."""

from typing import NamedTuple

from swipewatch.domain.filter import Filter


class AlertStream(NamedTuple):
    filter: Filter
    after: str | None
