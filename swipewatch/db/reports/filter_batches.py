"""Filters that differ only in their keys, such as those of 100 merchants, and so share one statement."""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.domain.filter import Facet, Filter, In, Test
from swipewatch.domain.time import Span

# One filter of a batch: its key for each pinned facet.
Member = tuple[str | None, ...]


class FilterBatch(NamedTuple):
    shared: Filter
    pinned: tuple[Facet, ...]

    def covering(self, members: Sequence[Member], span: Span | None = None) -> Filter:
        """Matches all that any member does, and perhaps more: group by `pinned` to tell them apart."""
        keys = zip(self.pinned, zip(*members, strict=True), strict=True)
        tests = (In(facet, tuple(dict.fromkeys(values))) for facet, values in keys)
        return Filter(span or self.shared.span, (*self.shared.tests, *tests))


def split(filter: Filter) -> tuple[FilterBatch, Member]:
    shared: list[Test] = []
    pinned: list[Facet] = []
    member: list[str] = []
    for test in filter.tests:
        if isinstance(test, In) and len(test.keys) == 1 and test.keys[0] is not None:
            pinned.append(test.facet)
            member.append(test.keys[0])
        else:
            shared.append(test)
    return FilterBatch(Filter(filter.span, tuple(shared)), tuple(pinned)), tuple(member)
