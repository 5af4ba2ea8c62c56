"""Finds a rule or a monitor that reads a list or a risk table, which must then not be taken away."""

from collections.abc import Callable, Sequence

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.monitors import current_monitors
from swipewatch.db.tables.rules import current_rules
from swipewatch.detect.language.parse import saved_condition
from swipewatch.domain.conditions import Expression, InList, SavedRisk
from swipewatch.domain.saved_filters import conditions_in
from swipewatch.domain.secret import Secret


async def first_reader(
    connection: Connection,
    secret: Secret,
    reads_in: Callable[[Expression], Sequence[InList | SavedRisk]],
    name: str,
) -> str | None:
    """Words for the reader, such as 'the rule "spree"'. `reads_in` is `lists_in` or `risks_in`."""
    conditions = [(f'the rule "{rule.name}"', rule.condition) for rule in await current_rules(connection)]
    for monitor in await current_monitors(connection):
        texts = conditions_in(monitor.definition.where)
        conditions += [(f'the monitor "{monitor.name}"', text) for text in texts]
    for reader, text in conditions:
        if any(read.name == name for read in reads_in(saved_condition(text, secret).expression)):
            return reader
    return None
