"""How much one operation may ask for."""

from dataclasses import dataclass

from swipewatch.domain.problems import Refusal


@dataclass(frozen=True, slots=True)
class Limit:
    most: int
    unit: str
    advice: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise self.refusal()

    def refusal(self) -> Refusal:
        return Refusal(
            f"The operation is over the limit of {self.most:,} {self.unit}: {self.advice}", code="LIMIT"
        )


CHARACTERS = Limit(500_000, "characters", "send large inputs as variables")
TOKENS = Limit(25_000, "tokens", "send large inputs as variables")
DEPTH = Limit(20, "levels of depth", "nest fewer fields")
ALIASES = Limit(500, "aliases", "split it into several requests")
FIELDS = Limit(5_000, "fields, with fragments spread", "split it into several requests")
NESTING = Limit(32, "levels of nesting in an input", "flatten it")
COST = Limit(
    1_000_000, "in cost", "page sizes multiply through nesting, so lower `first` or select fewer fields"
)
RESPONSE = Limit(100_000_000, "bytes in a response", "lower `first`, or select fewer fields")

# A field costs 1 for each time that it is resolved, or this much if it waits for the database.
LOOKUP_COST = 20
