"""Limits on concurrent work. Past a limit, requests are refused instead of queued."""

from swipewatch.domain.problems import Unavailable


class Capacity:
    def __init__(self, what: str, limit: int) -> None:
        self._refusal = f"the server is at its limit of {limit:,} {what}: try again shortly"
        self._free = limit

    def take(self, amount: int = 1) -> None:
        if amount > self._free:
            raise Unavailable(self._refusal)
        self._free -= amount

    def give_back(self, amount: int = 1) -> None:
        self._free += amount

    def __enter__(self) -> None:
        self.take()

    def __exit__(self, *_: object) -> None:
        self._free += 1
