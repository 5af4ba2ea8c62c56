"""Values reach SQL as parameters, never as text."""

from swipewatch.domain.problems import Refusal

MAX_PARAMETERS = 32_767  # The protocol's own limit.


class Parameters:
    """Collects a statement's arguments while its text is put together."""

    def __init__(self) -> None:
        self.values: list[object] = []

    def __call__(self, value: object, sql_type: str) -> str:
        if len(self.values) == MAX_PARAMETERS:
            message = f"the query is over the limit of {MAX_PARAMETERS:,} tests: join values into lists"
            raise Refusal(message, code="LIMIT")
        self.values.append(value)
        return f"${len(self.values)}::{sql_type}"
