"""IP addresses, and ranges of them in CIDR notation."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton

from swipewatch.domain.problems import Refusal

# A server that listens on both protocols reports an IPv4 client as an IPv6 address that begins so.
_MAPPED = bytes(10) + b"\xff\xff"
_LONGEST_RANGE = 50


def read_address(text: str) -> str:
    """The one spelling under which an address is stored."""
    try:
        packed = _packed(text.strip())
    except (OSError, ValueError):
        raise Refusal("must be one IP address, such as 203.0.113.7 or 2001:db8::1") from None
    return inet_ntop(AF_INET, packed) if len(packed) == 4 else ipaddress.IPv6Address(packed).compressed


def as_range(text: str) -> str | None:
    """The range that a text names, if it names one. A single address is a range of one."""
    if len(text) > _LONGEST_RANGE or not (text.count(".") == 3 or ":" in text) or "%" in text:
        return None
    try:
        network = ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        return None
    first = network.network_address.packed
    if first.startswith(_MAPPED):
        network = ipaddress.IPv4Network((first[len(_MAPPED) :], network.prefixlen - 8 * len(_MAPPED)))
    return str(network)


def read_range(text: str) -> str:
    if (found := as_range(text)) is None:
        raise Refusal("must be an IP address or a range, such as 203.0.113.7 or 203.0.113.0/24")
    return found


class AddressRanges:
    """Tells whether an address is in any of many ranges, with one look-up for each size of range."""

    def __init__(self, ranges: Iterable[str]) -> None:
        # By the bytes in an address and the bits that a range leaves open, the fixed bits of each range.
        self._prefixes: dict[tuple[int, int], set[int]] = defaultdict(set)
        for text in ranges:
            address, _, length = text.partition("/")
            packed = _packed(address)
            open_bits = 8 * len(packed) - int(length)
            self._prefixes[len(packed), open_bits].add(int.from_bytes(packed) >> open_bits)

    def __contains__(self, address: str) -> bool:
        packed = _packed(address)
        number = int.from_bytes(packed)
        return any(
            size == len(packed) and number >> open_bits in prefixes
            for (size, open_bits), prefixes in self._prefixes.items()
        )


def _packed(address: str) -> bytes:
    return inet_pton(AF_INET6 if ":" in address else AF_INET, address).removeprefix(_MAPPED)
