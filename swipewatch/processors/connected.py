"""The processors that there are adapters for, as the settings have them."""

from typing import NamedTuple

from swipewatch.processors import lithic, stripe
from swipewatch.processors.messages import Adapter
from swipewatch.settings import Settings


class Processor(NamedTuple):
    name: str
    adapter: Adapter
    secrets: list[str]  # A call may be signed with any of them.
    deadline_seconds: float
    approves_undecided: bool
    names_accounts: bool  # Its requests say whose card it is. Otherwise only its later events do.

    @property
    def path(self) -> str:
        return f"/processors/{self.name}"

    @property
    def setting(self) -> str:
        return f"SWIPEWATCH_{self.name.upper()}_SECRETS"


def processors(settings: Settings) -> list[Processor]:
    limits, approves = settings.limits, settings.processor_fallback == "APPROVE"
    return [
        Processor(
            "stripe",
            stripe,
            settings.stripe_secrets.split(),
            limits.stripe_deadline_seconds,
            approves,
            names_accounts=True,
        ),
        Processor(
            "lithic",
            lithic,
            settings.lithic_secrets.split(),
            limits.lithic_deadline_seconds,
            approves,
            names_accounts=False,
        ),
    ]
