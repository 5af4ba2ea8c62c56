"""Working on a case."""

from datetime import datetime, timedelta

import strawberry

from swipewatch.domain.cases import CasePriority, ListedField
from swipewatch.domain.transaction import Label
from swipewatch.resolvers import case_actions as actions
from swipewatch.schema.cases import Case
from swipewatch.schema.fields import Info, Problem, serves
from swipewatch.schema.scalars import Count

_WHICH = "If its transactions have more than one, `transaction` says whose."


@strawberry.type
class CasePayload:
    case: Case | None
    errors: list[Problem]


@strawberry.type
class Mutation:
    @serves(
        CasePayload,
        "Assigns you the most urgent open case that nobody has. `case` is null if there is none. With `id`, "
        "assigns you that case, unless someone else has it.",
    )
    async def claim_case(self, info: Info, id: strawberry.ID | None = None) -> actions.CasePayload:
        return await actions.claim(info.context, id)

    @serves(
        CasePayload,
        "Hands the case to one of `caseworkers`, or with null back to the queue. With `version`, it is "
        "refused if someone else has acted on the case since.",
    )
    async def assign_case(
        self,
        info: Info,
        id: strawberry.ID,
        to: str | None = None,
        note: str | None = None,
        version: Count | None = None,
    ) -> actions.CasePayload:
        return await actions.assign(info.context, id, to, note, version)

    @serves(CasePayload, "Takes the case out of the queue until a time or its next alert. Null wakes it now.")
    async def snooze_case(
        self, info: Info, id: strawberry.ID, until: datetime | None = None, note: str | None = None
    ) -> actions.CasePayload:
        return await actions.snooze(info.context, id, until, note)

    @serves(CasePayload, "New alerts no longer change a priority that you set. A higher one is due sooner.")
    async def prioritise_case(
        self,
        info: Info,
        id: strawberry.ID,
        priority: CasePriority | None = None,
        due_at: datetime | None = None,
    ) -> actions.CasePayload:
        return await actions.prioritise(info.context, id, priority, due_at)

    @serves(CasePayload, "Card numbers in it are masked.")
    async def add_case_note(self, info: Info, id: strawberry.ID, note: str) -> actions.CasePayload:
        return await actions.add_note(info.context, id, note)

    @serves(
        CasePayload,
        "Gives `label` to each of its transactions that has none. With `transactions`, only those get it, "
        "and the rest get `others`. An alert that is left with no label is dismissed. With `version`, alerts "
        "that joined since are not judged and move to a new case, and it is refused if someone else has "
        "acted on the case since.",
    )
    async def close_case(
        self,
        info: Info,
        id: strawberry.ID,
        label: Label | None = None,
        note: str | None = None,
        transactions: list[strawberry.ID] | None = None,
        others: Label | None = None,
        version: Count | None = None,
    ) -> actions.CasePayload:
        return await actions.close(info.context, id, label, note, transactions, others, version)

    @serves(
        CasePayload,
        "Takes back the labels and dismissals that `closeCase` gave, except where someone has labelled the "
        "transaction since. If the account or card has a newer case open, the alerts join it, and `case` is "
        "that one. With `version`, it is refused if someone else has acted on the case since.",
    )
    async def reopen_case(
        self, info: Info, id: strawberry.ID, note: str | None = None, version: Count | None = None
    ) -> actions.CasePayload:
        return await actions.reopen(info.context, id, note, version)

    @serves(
        CasePayload,
        "Takes cards and accounts into the case, such as the members of a `ring`. Their open alerts move "
        "here, and later ones join it until it closes. A case that is left with no open alert closes.",
    )
    async def add_to_case(
        self,
        info: Info,
        id: strawberry.ID,
        cards: list[strawberry.ID] | None = None,
        accounts: list[strawberry.ID] | None = None,
        note: str | None = None,
        version: Count | None = None,
    ) -> actions.CasePayload:
        return await actions.change_members(info.context, id, cards, accounts, note, version, adding=True)

    @serves(CasePayload, "Takes members out again. Their open alerts get cases of their own.")
    async def remove_from_case(
        self,
        info: Info,
        id: strawberry.ID,
        cards: list[strawberry.ID] | None = None,
        accounts: list[strawberry.ID] | None = None,
        note: str | None = None,
        version: Count | None = None,
    ) -> actions.CasePayload:
        return await actions.change_members(info.context, id, cards, accounts, note, version, adding=False)

    @serves(CasePayload, f"Puts the case's card, device or merchant on a list that exists. {_WHICH}")
    async def add_to_list_from_case(
        self,
        info: Info,
        id: strawberry.ID,
        list: str,
        field: ListedField,
        transaction: strawberry.ID | None = None,
        expires_at: datetime | None = None,
    ) -> actions.CasePayload:
        return await actions.add_to_list(info.context, id, list, field, transaction, expires_at)

    @serves(CasePayload, f"Lets the case's card past one rule, for up to 90 days. {_WHICH}")
    async def exempt_from_case(
        self,
        info: Info,
        id: strawberry.ID,
        rule: str,
        duration: timedelta,
        transaction: strawberry.ID | None = None,
    ) -> actions.CasePayload:
        return await actions.exempt(info.context, id, rule, duration, transaction)

    @serves(CasePayload, "The rule holds for the card again at once. `case` is the one that granted it.")
    async def end_exemption(self, info: Info, rule: str, card: strawberry.ID) -> actions.CasePayload:
        return await actions.end_exemption(info.context, rule, card)
