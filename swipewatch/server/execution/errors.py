"""Turns failures into GraphQL errors, masking and logging the unexpected ones."""

import logging
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from secrets import token_hex
from typing import Any

from graphql import GraphQLError

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal

Error = dict[str, Any]

_log = logging.getLogger("swipewatch.execution")
_WORD = re.compile(r"\w+")


class RequestError(Exception):
    """The operation can't start, so its response has no `data`."""

    def __init__(self, errors: list[Error]) -> None:
        super().__init__(errors[0]["message"])
        self.errors = errors
        self.code: str = errors[0]["extensions"]["code"]


def invalid(errors: Iterable[GraphQLError], code: str) -> RequestError:
    """graphql-core quotes the input that it rejects, which may be a card number."""
    return RequestError(
        [
            {**error.formatted, "message": mask_digits(error.message), "extensions": {"code": code}}
            for error in errors
        ]
    )


def refused(refusal: Refusal) -> Error:
    problem = refusal.problem
    extensions = {"code": problem.code} | ({"field": problem.field} if problem.field else {})
    return {"message": mask_digits(problem.message), "extensions": extensions}


class Masking:
    """Shows a request's refusals, and logs its other failures under an id that the client can quote."""

    def __init__(self, inputs: object) -> None:
        self._request_id = token_hex(8)
        self._inputs = inputs
        self._logged: set[tuple[str, type]] = set()

    def __call__(self, error: BaseException, coordinate: str) -> Error:
        if isinstance(error, Refusal):
            return refused(error)
        if (coordinate, type(error)) not in self._logged:
            self._logged.add((coordinate, type(error)))
            frames = "".join(traceback.format_tb(error.__traceback__))
            _log.error(
                "Request %s failed at %s\n%s%s", self._request_id, coordinate, frames, self._summary(error)
            )
        return {
            "message": f"The server failed. Its log has the cause, under {self._request_id}.",
            "extensions": {"code": "INTERNAL", "requestId": self._request_id},
        }

    def _summary(self, error: BaseException) -> str:
        """The exception's first line, less the words that the client sent. Later lines can quote rows."""
        sent = set(_words(self._inputs))
        line = mask_digits(str(error).partition("\n")[0])
        return f"{type(error).__name__}: {_WORD.sub(lambda word: '…' if word[0] in sent else word[0], line)}"


def _words(inputs: object) -> Iterator[str]:
    pending = [inputs]
    while pending:
        value = pending.pop()
        if isinstance(value, Mapping):
            pending.extend(value.values())
        elif isinstance(value, list | tuple):
            pending.extend(value)
        elif value is not None:
            yield from _WORD.findall(str(value))
