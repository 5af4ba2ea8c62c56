"""The card processors that can call this server directly."""

import strawberry

from swipewatch.processors import connected
from swipewatch.schema.fields import Info, described, serves


@strawberry.type(description="As the settings of the instance that answers have it.")
class Processor:
    name: str
    path: str = described("Where it sends both its requests and its events.")
    setting: str = described("The environment variable that holds its signing secrets.")
    deadline_seconds: float = described("A request that is not decided by then gets the fallback answer.")
    approves_undecided: bool = described("The fallback answer approves. Otherwise it declines.")

    @serves(int, "With none, every call is refused.")
    @staticmethod
    def secret_count(processor: strawberry.Parent[connected.Processor]) -> int:
        return len(processor.secrets)


@strawberry.type
class Query:
    @serves(list[Processor], "Those that there are adapters for, connected or not.")
    def processors(self, info: Info) -> list[connected.Processor]:
        return connected.processors(info.context.runtime.settings)
