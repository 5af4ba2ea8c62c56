from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.domain.calendar import Grain, edges, zone_named
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import Span, format_duration, merge, parse_duration, subtract

spans = st.lists(st.builds(Span, st.integers(0, 20), st.integers(0, 20)), max_size=6)


def instants(spans):
    return [instant for start, end in spans for instant in range(start, end)]


@given(spans, spans)
def test_spans_merge_and_subtract_as_sets_do(some, holes):
    assert instants(merge(some)) == sorted(set(instants(some)))
    assert instants(subtract(some, holes)) == sorted(set(instants(some)) - set(instants(holes)))


def test_a_duration_reads_and_writes():
    assert parse_duration("90m") == timedelta(hours=1.5)
    assert format_duration(timedelta(hours=48)) == "2d"


@pytest.mark.parametrize("text", ["", "1", "1.5h", "-1d", "1w", "9999999999d"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(Refusal, match="duration"):
        parse_duration(text)


def lengths(start, end, grain, zone):
    bounds = edges(
        Span(*(datetime.fromisoformat(time).replace(tzinfo=UTC) for time in (start, end))), grain, zone
    )
    return [(later - earlier) / timedelta(hours=1) for earlier, later in pairwise(bounds)]


@pytest.mark.parametrize(
    ("start", "end", "grain", "zone", "hours"),
    [
        ("2025-03-30T05", "2025-03-31T05", Grain.DAY, "Europe/Paris", [23, 24]),
        ("2018-11-03T12", "2018-11-04T12", Grain.DAY, "America/Sao_Paulo", [24, 23]),  # It had no midnight.
        ("2011-12-29T12", "2011-12-30T12", Grain.DAY, "Pacific/Apia", [24, 24]),  # It had no 30 December.
        ("2024-10-05T14:30", "2024-10-05T17", Grain.HOUR, "Australia/Lord_Howe", [1, 0.5, 1]),
        ("2024-12-31T00", "2024-12-31T01", Grain.WEEK, "UTC", [168]),
        ("2024-02-01T00", "2024-03-01T00", Grain.MONTH, "UTC", [29 * 24]),
    ],
)
def test_buckets_follow_the_local_clock(start, end, grain, zone, hours):
    assert lengths(start, end, grain, zone) == hours


@pytest.mark.parametrize("name", ["Paris", "+02:00", "../etc/passwd", "", "localtime"])
def test_a_zone_has_an_iana_name(name):
    with pytest.raises(Refusal, match="IANA"):
        zone_named(name)
