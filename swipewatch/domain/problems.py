"""What a user is told when their input can't be used."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct


class Problem(Struct, frozen=True):
    """One fault in a user's input. `field` is spelled as in the API."""

    code: str
    message: str
    field: str | None = None


class Refusal(Exception):
    """A request that we decline. Its message is shown to the user; any other exception's is masked."""

    def __init__(self, message: str, *, code: str = "INVALID", field: str | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(code, message, field)

    def about(self, field: str, subject: str | None = None) -> "Refusal":
        """Puts a field's name before a message such as "is empty"."""
        return Refusal(f"{subject or field} {self}", code=self.problem.code, field=field)


class Unavailable(Refusal):
    """Nothing is wrong with the request, but it can't be served now. Sending it again is safe."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="UNAVAILABLE")


class ShardMoved(Unavailable):
    """What was read can't be trusted, but reading it again at once will do."""

    def __init__(self, message: str = "shards moved between nodes while they were read: try again") -> None:
        """Unpickling passes the message, as when a subprocess has raised this."""
        super().__init__(message)


class Unauthenticated(Refusal):
    """The request has no credential that we accept."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="UNAUTHENTICATED")


@contextmanager
def about(field: str, subject: str | None = None) -> Iterator[None]:
    """Names the field in any refusal that is raised inside."""
    try:
        yield
    except Refusal as refusal:
        raise refusal.about(field, subject) from None
