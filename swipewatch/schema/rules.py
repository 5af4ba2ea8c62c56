"""Rules, and the language that their conditions are written in."""

from datetime import datetime
from decimal import Decimal

import strawberry

from swipewatch.detect import rulebook
from swipewatch.domain import rules as domain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.rules import RuleMode, TermKind
from swipewatch.domain.transaction import Outcome
from swipewatch.resolvers import rules
from swipewatch.schema.activity_field import activity_of
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.scalars import Count

strawberry.enum(RuleMode, description="A rule in SHADOW records its hits and changes no outcome.")
strawberry.enum(TermKind)


@strawberry.type(description="Signs dropped, and by today's labels.")
class StoppedAmounts:
    currency: str
    fraud_caught: Decimal
    fraud_missed: Decimal
    good_stopped: Decimal = described("Hits that are neither labelled FRAUD nor awaiting review.")


@strawberry.type(description="How a rule did on the transactions decided since it was first saved.")
class TrackRecord:
    hit_count: Count
    pending_count: Count = described("Hits whose alerts are still open.")
    caught_count: Count = described("Hits that are labelled FRAUD.")
    fraud_count: Count = described("Labelled FRAUD, hit or not.")
    precision: float | None = described("caughtCount / (hitCount - pendingCount). Null if that is 0.")
    recall: float | None = described("caughtCount / fraudCount. Null with no fraud.")
    amounts: list[StoppedAmounts] = described("One for each currency with a hit or a fraud.")
    billing: StoppedAmounts = described("Every currency together, in the store's.")
    unconverted_count: Count = described("The hits and frauds that `billing` leaves out, for want of a rate.")


@strawberry.type(description="One version of a rule.")
class Rule:
    name: str
    version: int
    condition: str = described("As it was saved, but with each card number replaced by its `Card.id`.")
    action: Outcome
    mode: RuleMode
    priority: int
    description: str | None
    response_code: str | None = described("Receipts carry it when this rule decides.")
    silent: bool = described("It blocks without raising an alert.")
    saved_at: datetime
    saved_by: str = described("A key's name.")
    deleted: bool = described("This version took the rule away. Saving or restoring it brings it back.")
    activity = activity_of(Dimension.RULE, lambda rule: rule.name)

    @serves(list["Rule"], "The newest first. `through` is the newest that is wanted, for paging.")
    @staticmethod
    async def versions(
        rule: strawberry.Parent[domain.Rule], info: Info, first: int = 50, through: int | None = None
    ) -> list[domain.Rule]:
        return await rules.versions(info.context, rule.name, first, through)

    @serves(TrackRecord | None, "Its real hits, live and in shadow, in all its versions.")
    @staticmethod
    async def record(
        rule: strawberry.Parent[domain.Rule], info: Info, where: TransactionFilter | None = None
    ) -> domain.TrackRecord:
        return await rules.track_record(info.context, rule.name, await read_filter(where, info.context))


@strawberry.type
class RulePayload:
    rule: Rule | None
    errors: list[Problem]


@strawberry.type(description="What is wrong with a condition, and where.")
class ConditionProblem:
    message: str
    start: int = described("In Unicode characters, from 0.")
    end: int = described("Exclusive.")
    line: int = described("From 1.")
    column: int = described("From 1.")


@strawberry.type(description="A way in which a rule may do otherwise, once live, than its author expects.")
class Caveat:
    code: str
    message: str


@strawberry.type(description="A word of the rule language.")
class Term:
    name: str
    kind: TermKind
    example: str = described("A use of it, to insert.")
    description: str


@strawberry.type
class Query:
    @serves(str, "The rules and their small lists as YAML, as `swipewatch rules export` writes them.")
    async def rules_file(self, info: Info) -> str:
        return await rules.as_file(info.context)

    @serves(list[Rule], "The latest version of each, by name.")
    async def rules(self, info: Info) -> list[domain.Rule]:
        return await rules.rules(info.context)

    @serves(Rule | None, "The latest version, even of a deleted rule.")
    async def rule(self, info: Info, name: str) -> domain.Rule | None:
        return next(iter(await rules.versions(info.context, name, 1)), None)

    @serves(list[ConditionProblem], "The first problem that `saveRule` would find. Empty if there is none.")
    async def check_condition(self, info: Info, condition: str) -> list[domain.ConditionProblem]:
        return await rules.faults(info.context, condition)

    @serves(list[Caveat], "What is likely to be a mistake in a condition, though `saveRule` would take it.")
    async def condition_warnings(self, info: Info, condition: str) -> list[domain.Caveat]:
        return await rules.warnings(info.context, condition)

    @serves(list[Term], "Every name, function and list that a condition can use.")
    async def rule_language(self, info: Info) -> list[domain.Term]:
        return await rules.vocabulary(info.context)


@strawberry.type
class Mutation:
    @serves(
        RulePayload,
        "Creates the rule, or a new version of the one with this name. Optional properties stay as they "
        "were if left out, and null removes a description or a response code. A new rule starts in SHADOW, "
        "at priority 0. With `version`, it is refused unless that is the latest (0 for a name never used).",
    )
    async def save_rule(
        self,
        info: Info,
        name: str,
        condition: str,
        action: Outcome,
        mode: RuleMode | None = None,
        priority: int | None = None,
        version: int | None = None,
        description: strawberry.Maybe[str | None] = None,
        response_code: strawberry.Maybe[str | None] = None,
        silent: bool | None = None,
    ) -> rules.RulePayload:
        runtime, author = info.context.runtime, info.context.caller.name
        settings = {"mode": mode, "priority": priority, "silent": silent}
        texts = {"description": description, "response_code": response_code}
        given: dict[str, object] = {key: value for key, value in settings.items() if value is not None}
        given |= {key: text.value for key, text in texts.items() if text is not None}
        return await rules.changing(
            rulebook.save_rule(runtime.db, runtime.secret, author, name, condition, action, given, version)
        )

    @serves(RulePayload, "Changes only the mode. With `version`, it is refused unless that is the latest.")
    async def set_rule_mode(
        self, info: Info, name: str, mode: RuleMode, version: int | None = None
    ) -> rules.RulePayload:
        runtime, author = info.context.runtime, info.context.caller.name
        return await rules.changing(
            rulebook.set_mode(runtime.db, runtime.secret, author, name, mode, version)
        )

    @serves(
        RulePayload,
        "Saves an old version, with its mode and all else, as a new version. With `latest`, it is "
        "refused unless that is the newest version.",
    )
    async def restore_rule(
        self, info: Info, name: str, version: int, latest: int | None = None
    ) -> rules.RulePayload:
        runtime, author = info.context.runtime, info.context.caller.name
        return await rules.changing(
            rulebook.restore_rule(runtime.db, runtime.secret, author, name, version, latest)
        )

    @serves(
        RulePayload,
        "Takes the rule out of `rules`. Its versions stay, since decisions name them. With `version`, it is "
        "refused unless that is the latest.",
    )
    async def delete_rule(self, info: Info, name: str, version: int | None = None) -> rules.RulePayload:
        return await rules.changing(
            rulebook.delete_rule(info.context.runtime.db, info.context.caller.name, name, version)
        )
