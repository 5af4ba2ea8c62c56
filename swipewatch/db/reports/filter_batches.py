"""Batches filters that differ only in a key, such as one for each of 100 merchants, into one statement."""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.domain.filter import Facet, Filter, In, Test
from swipewatch.domain.time import Span

# Identifies one filter in a batch: the value that it requires of each pinned facet.
FilterKey = tuple[str | None, ...]


class FilterBatch(NamedTuple):
    """The tests that the filters share, and the facets that each filter pins to a single value."""

    shared: Filter
    pinned: tuple[Facet, ...]

    def covering(self, filter_keys: Sequence[FilterKey], span: Span | None = None) -> Filter:
        """One filter that matches all that these do, and perhaps more. Group by `pinned` to separate them."""
        keys = zip(self.pinned, zip(*filter_keys, strict=True), strict=True)
        tests = (In(facet, tuple(dict.fromkeys(values))) for facet, values in keys)
        return Filter(span or self.shared.span, (*self.shared.tests, *tests))


def split(filter: Filter) -> tuple[FilterBatch, FilterKey]:
    """Separates a filter's single-value tests from the rest, which other filters may share."""
    shared: list[Test] = []
    pinned: list[Facet] = []
    filter_key: list[str] = []
    for test in filter.tests:
        if isinstance(test, In) and len(test.keys) == 1 and test.keys[0] is not None:
            pinned.append(test.facet)
            filter_key.append(test.keys[0])
        else:
            shared.append(test)
    return FilterBatch(Filter(filter.span, tuple(shared)), tuple(pinned)), tuple(filter_key)
