"""The section `tests`: example transactions with the outcomes that they should get."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import starmap
from typing import Annotated, Any, NamedTuple

import msgspec

from swipewatch.detect.language.source import unknown
from swipewatch.detect.standalone import decide_in_memory
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import Rule, response_code
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import parse_duration
from swipewatch.domain.transaction import Outcome, Transaction, TransactionInput
from swipewatch.ingest.enrichment import read_account
from swipewatch.ingest.validate import Rejection, Validator
from swipewatch.rules_file.document import Value
from swipewatch.rules_file.lists import Items, read_items

MAX_TRANSACTIONS = 1_000  # In one test.

# A test's clock starts on a Monday at noon, so that a rule about the hour gives the same outcome on any day.
_START = datetime(2024, 1, 1, 12, tzinfo=UTC)
_GAP = timedelta(seconds=1)
_OWN_FIELDS = ("expect", "hits", "repeat", "after", "score", "responseCode", "risk")
_FIELDS = (*TransactionInput.__struct_encode_fields__, *_OWN_FIELDS)


class _Step(NamedTuple):
    transaction: Transaction
    line: int
    outcome: Outcome | None
    hits: set[str] | None
    response_code: str | None
    risks: dict[str, float]


class Example:
    """One test. It starts from an empty store, and its transactions arrive in order."""

    def __init__(
        self, value: Value, rules: Collection[str], lists: Collection[str], secret: Secret, currency: str
    ) -> None:
        self._secret, self._validate, self._rule_names = secret, Validator(secret, currency), rules
        self._currency = currency
        given = value.mapping(("transactions", "lists", "accounts"), required=["transactions"])
        described = given["accounts"].mapping() if "accounts" in given else {}
        self._accounts = dict(starmap(_read_account, described.items()))
        self._lists: dict[str, Items] = {}
        for name, items in (given["lists"].mapping() if "lists" in given else {}).items():
            if name not in lists:
                raise items.fault(unknown("list", name, lists))
            self._lists[name] = read_items(items, secret)
        self._steps: list[_Step] = []
        for entry in given["transactions"].sequence():
            self._add(entry)
        if all((step.outcome, step.hits, step.response_code) == (None, None, None) for step in self._steps):
            raise value.fault("it checks nothing: give a transaction `expect` or `hits`")

    def failures(
        self, rules: Collection[Rule], lists: Mapping[str, Items | None]
    ) -> Iterator[tuple[int, str]]:
        """The line and the message of each expectation that is not met. An external list counts as empty."""
        items = {name: (self._lists.get(name, each) or {}).values() for name, each in lists.items()}
        undecided = [step.transaction for step in self._steps]
        risks = [step.risks for step in self._steps]
        decided = decide_in_memory(rules, items, undecided, self._secret, self._accounts, risks)
        reported = set()
        for step, t in zip(self._steps, decided, strict=True):
            if step.line in reported:
                continue
            found = f"transaction {t.seq} got {t.outcome}, with {_described_hits(t)}"
            if step.outcome not in (None, t.outcome):
                yield step.line, f"expected {step.outcome}, but {found}"
            elif step.response_code not in (None, code := response_code(t)):
                yield (
                    step.line,
                    f"expected the response code {step.response_code}, not {code or 'none'}: {found}",
                )
            elif step.hits not in (None, set(t.rules or ())):
                yield (
                    step.line,
                    f"expected hits by {', '.join(sorted(step.hits or ())) or 'no rule'}, but {found}",
                )
            else:
                continue
            reported.add(step.line)

    def _add(self, entry: Value) -> None:
        given = entry.mapping(_FIELDS, required=["amount"])
        sent = {name: value.plain() for name, value in given.items() if name not in _OWN_FIELDS}
        repeat = given["repeat"].read(_read_repeat) if "repeat" in given else 1
        gap = given["after"].read(parse_duration) if "after" in given else _GAP
        outcome = given["expect"].read(_read_outcome) if "expect" in given else None
        score = given["score"].read(_read_score) if "score" in given else None
        hits = {each.read(self._read_rule) for each in given["hits"].sequence()} if "hits" in given else None
        code = given["responseCode"].text() if "responseCode" in given else None
        tables = given["risk"].mapping() if "risk" in given else {}
        risks = {name: value.read(_read_risk) for name, value in tables.items()}
        if len(self._steps) + repeat > MAX_TRANSACTIONS:
            raise entry.fault(f"a test may have {MAX_TRANSACTIONS:,} transactions")
        for _ in range(repeat):
            t = self._transaction(entry, sent, gap)
            t.score, t.risk_score = score, score if t.risk_score is None else t.risk_score
            self._steps.append(_Step(t, entry.line, outcome, hits, code, risks))
            sent.pop("occurredAt", None)

    def _transaction(self, entry: Value, sent: dict[str, Any], gap: timedelta) -> Transaction:
        last, seq = self._steps[-1].transaction.occurred_at if self._steps else None, len(self._steps) + 1
        usual = {"id": f"t{seq}", "occurredAt": (last + gap if last else _START).isoformat()}
        try:
            draft = self._validate(msgspec.convert(usual | sent, TransactionInput, strict=False))
        except msgspec.ValidationError as error:
            raise entry.fault(str(error)) from None
        if isinstance(draft, Rejection):
            raise entry.fault("; ".join(problem.message for problem in draft.errors))
        t = draft.transaction
        if last and t.occurred_at < last:
            raise entry.fault(f"this is earlier than the transaction before it, at {last:%FT%TZ}")
        t.seq, t.labelled_at = seq, (t.labelled_at or t.occurred_at) if t.label else None
        if t.currency != self._currency and t.billing_amount is None:
            t.unconverted = True  # A test has no saved rates.
        return t

    def _read_rule(self, name: str) -> str:
        if name not in self._rule_names:
            raise Refusal(unknown("rule", name, self._rule_names))
        return name


def _read_account(id: str, attributes: Value) -> tuple[str, dict[str, Any] | None]:
    account = read_account({"id": id, "attributes": attributes.plain()})
    if isinstance(account, Rejection):
        raise attributes.fault("; ".join(problem.message for problem in account.errors))
    return account.id, account.attributes


def _read_repeat(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text)):
        raise Refusal("`repeat` is a whole number, from 1")
    return int(text)


def _read_outcome(text: str) -> Outcome:
    if text.upper() not in Outcome.__members__:
        raise Refusal(f"`expect` is one of {', '.join(Outcome)}")
    return Outcome[text.upper()]


def _read_score(text: str) -> float:
    try:
        return float(msgspec.convert(text, Annotated[float, msgspec.Meta(ge=0, le=100)], strict=False))
    except msgspec.ValidationError:
        raise Refusal("`score` is a number from 0 to 100") from None


def _read_risk(text: str) -> float:
    try:
        return float(msgspec.convert(text, Annotated[float, msgspec.Meta(ge=0, le=1e12)], strict=False))
    except msgspec.ValidationError:
        raise Refusal("a risk is a number from 0 up, where 1 is the base rate") from None


def _described_hits(t: Transaction) -> str:
    def described(hit: dict[str, Any]) -> str:
        values = ", ".join(f"{window} = {value}" for window, value in hit["values"].items())
        return f"{hit['name']} ({values})" if values else str(hit["name"])

    hits = (t.explanation or {}).get("hits")
    return f"hits by {', '.join(map(described, hits))}" if hits else "no hit"
