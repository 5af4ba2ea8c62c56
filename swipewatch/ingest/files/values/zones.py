"""Time zones as exports name them: Europe/Paris, GMT+02:00, PDT, or "Eastern Time (US & Canada)"."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from swipewatch.domain.calendar import zone_named
from swipewatch.domain.problems import Refusal

_OFFSET = re.compile(r"(?:(?:UTC|GMT) ?)?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?", re.IGNORECASE)
_LEADING_OFFSET = re.compile(r"^\((?:UTC|GMT)[^)]*\) ?")
# Ruby on Rails, and so Square, names most zones by a city. These are the ones that it names otherwise.
_REGIONS = {
    "eastern time (us & canada)": "America/New_York",
    "central time (us & canada)": "America/Chicago",
    "mountain time (us & canada)": "America/Denver",
    "pacific time (us & canada)": "America/Los_Angeles",
    "atlantic time (canada)": "America/Halifax",
    "indiana (east)": "America/Indiana/Indianapolis",
    "edinburgh": "Europe/London",
    "osaka": "Asia/Tokyo",
    "sapporo": "Asia/Tokyo",
}
# Minutes ahead of UTC, for usual abbreviations that the tz database lacks, or also gives to a small zone.
_ABBREVIATIONS = {
    "Z": 0,
    "PST": -480,
    "CDT": -300,
    "BRT": -180,
    "BRST": -120,
    "MEZ": 60,
    "MESZ": 120,
    "ICT": 420,
    "SGT": 480,
    "MYT": 480,
    "PHT": 480,
}


def meanings(name: str, given: str | None = None, others: Collection[str] = ()) -> list[str]:
    """The zones that `name` can stand for, each as an IANA name or a number of minutes ahead of UTC.

    An abbreviation such as CST has several, unless it is one of the `given` zone's own, or the `others` in
    its column show the summer time that goes with it.
    """
    name = _LEADING_OFFSET.sub("", unicodedata.normalize("NFKC", name).replace("\u2212", "-").rstrip("."))
    if offset := _OFFSET.fullmatch(name):
        return [str(int(f"{offset[1]}1") * (int(offset[2]) * 60 + int(offset[3] or 0)))]
    short = name.upper()
    if given and short in (own := _abbreviations_of(given)):
        return [str(own[short])]
    if short == "CST" and "CDT" in others:
        return [str(_ABBREVIATIONS["CDT"] - 60)]
    if short in _ABBREVIATIONS:
        return [str(_ABBREVIATIONS[short])]
    if short in _offsets():
        return sorted(map(str, _offsets()[short]))
    with suppress(Refusal):
        return [zone_named(_names().get(name.lower().replace("_", " "), name))]
    return []


@cache
def _names() -> Mapping[str, str]:
    """Each zone by its whole name and by its city, in lower case and with spaces."""
    zones = sorted(zone for zone in available_timezones() if "/" in zone)
    named = {name: zone for zone in zones for name in (zone.rpartition("/")[2], zone)}
    # Several countries have a zone called "Pacific" or "Central", so those words alone name none.
    vague = ("pacific", "central", "eastern", "mountain", "east", "west", "north", "south", "general")
    spaced = {name.lower().replace("_", " "): zone for name, zone in named.items()}
    return {name: zone for name, zone in spaced.items() if name not in vague} | _REGIONS


@cache
def _offsets() -> Mapping[str, set[int]]:
    offsets = defaultdict(set)
    for zone in available_timezones():
        for abbreviation, minutes in _abbreviations_of(zone).items():
            offsets[abbreviation].add(minutes)
    return dict(offsets)


def _abbreviations_of(zone: str) -> dict[str, int]:
    """The zone's abbreviations in winter and in summer, with their minutes ahead of UTC."""
    now = datetime.now(UTC)
    seasons = (datetime(now.year, month, 15, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    return {
        str(time.tzname()).upper(): (time.utcoffset() or timedelta()) // timedelta(minutes=1)
        for time in seasons
    }
