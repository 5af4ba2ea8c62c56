import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.domain.addresses import AddressRanges, as_range, read_address
from swipewatch.domain.problems import Refusal


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" 203.0.113.7 ", "203.0.113.7"),
        ("2001:0DB8:0:0:0:0:0:1", "2001:db8::1"),
        ("::ffff:203.0.113.7", "203.0.113.7"),
        ("::ffff:cb00:7107", "203.0.113.7"),
    ],
)
def test_an_address_has_one_spelling(typed, stored):
    assert read_address(typed) == stored


@pytest.mark.parametrize(
    "typed", ["203.0.113", "203.0.113.256", "203.0.113.7:443", "203.0.113.0/24", "a, b", "é", "1.2.3.4\0"]
)
def test_anything_but_one_address_is_refused(typed):
    with pytest.raises(Refusal, match="one IP address"):
        read_address(typed)


@pytest.mark.parametrize(
    ("typed", "range_"),
    [
        ("203.0.113.7", "203.0.113.7/32"),
        ("203.0.113.7/24", "203.0.113.0/24"),
        ("::ffff:203.0.113.0/120", "203.0.113.0/24"),
        ("2001:DB8::/32", "2001:db8::/32"),
        *((text, None) for text in ("12", "1.5", "10:30", "203.0.113.0/33", "a.b.c.d")),
    ],
)
def test_a_range_has_one_spelling(typed, range_):
    assert as_range(typed) == range_


_addresses = st.ip_addresses(network="203.0.113.0/24") | st.ip_addresses(network="2001:db8::/120")


@given(st.lists(st.tuples(_addresses, st.integers(0, 10))), _addresses)
def test_membership_agrees_with_the_standard_library(ranges, address):
    networks = [ipaddress.ip_network((one, one.max_prefixlen - bits), strict=False) for one, bits in ranges]
    expected = any(address in network for network in networks)
    assert (str(address) in AddressRanges(map(str, networks))) is expected
