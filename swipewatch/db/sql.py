"""Values reach SQL as parameters, never as text."""


class Parameters:
    """Collects a statement's arguments while its text is put together."""

    def __init__(self) -> None:
        self.values: list[object] = []

    def __call__(self, value: object, sql_type: str) -> str:
        self.values.append(value)
        return f"${len(self.values)}::{sql_type}"
