"""A webhook's message as one line of text, in the form that Slack's incoming webhooks take."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from html import escape
from typing import Any

from swipewatch.domain.events import EventType, Stream
from swipewatch.domain.metrics import FORMULAS
from swipewatch.domain.monitors import Ending

Data = Mapping[str, Any]

_ENDINGS = {
    Ending.RECOVERED: "Recovered",
    Ending.FADED: "Closed with no sign of recovery",
    Ending.MONITOR_CHANGED: "Closed, as its monitor was changed",
}


def slack_message(type_: EventType, data: Data) -> dict[str, object]:
    """`data` is that of the standard message.

    Names come from senders, so none may become a link or a ping.
    """
    text = escape(_LINES[type_.stream](type_, data), quote=False)
    return {"text": text, "mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}


def _alert(_: EventType, data: Data) -> str:
    t, decision = data["transaction"], data["decision"]
    raised = f"an increment of {_plain(data['adjustment']['amount'])} to " if "adjustment" in data else ""
    parts = [f"{decision['outcome']}: {raised}{_plain(t['amount'])} {t['currency']}"]
    parts += [f"at {t['merchant']}"] if t["merchant"] else []
    parts += [f"with card {t['card']['display']}"] if t["card"] else []
    return f"{' '.join(parts)}, by {', '.join(decision['rules'] or ['no live rule'])} (transaction {t['id']})"


def _plain(amount: Decimal) -> str:
    return f"{amount.normalize():f}"


def _case(type_: EventType, data: Data) -> str:
    happened = type_.removeprefix("case.").replace("_", " ")
    author = f" by {data['event']['author']}" if "author" in data["event"] else ""
    alert = f". {_alert(type_, data)}" if data["transaction"] else ""
    return f"Case {data['case']['id']} ({data['case']['priority']}): {happened}{author}{alert}"


def _incident(_: EventType, data: Data) -> str:
    incident, monitor = data["incident"], data["monitor"]
    formula = FORMULAS[monitor["measure"]]

    def shown(value: float) -> str:
        return f"{value:.1%}" if formula.is_rate else f"{value:,.2f}".rstrip("0").rstrip(".")

    named = (
        f"{by.lower()} {key or '(none)'}" for by, key in zip(monitor["by"], incident["key"], strict=True)
    )
    subject = f"{monitor['name']}, {', '.join(named) or 'all transactions'}"
    measure = f"{monitor['measure'].lower().replace('_', ' ')} over {monitor['over']}"
    usually = "" if incident["expected"] is None else f", where {shown(incident['expected'])} is usual"
    reading, since = f"{shown(incident['value'])}{usually}", f"{incident['startedAt']:%F %R} UTC"
    if incident["ending"] is None:
        return f"Incident {incident['id']}: {subject}. Since {since}, the {measure} has reached {reading}."
    return (
        f"Incident {incident['id']}: {subject}. {_ENDINGS[incident['ending']]} at "
        f"{incident['endedAt']:%F %R} UTC. It began at {since}, and the {measure} reached {reading}."
    )


_LINES: dict[Stream, Callable[[EventType, Data], str]] = {
    Stream.ALERTS: _alert,
    Stream.CASES: _case,
    Stream.INCIDENTS: _incident,
}
