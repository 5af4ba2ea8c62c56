"""Cases, their timelines, and the exemptions that they grant."""

from datetime import datetime
from decimal import Decimal

import strawberry

from swipewatch.domain import cases as domain
from swipewatch.domain import rules
from swipewatch.domain.cards import keep_card
from swipewatch.domain.cases import CaseOrder, CasePriority, CaseState, ListedField
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.events import EventType
from swipewatch.domain.links import Holder
from swipewatch.domain.transaction import Label
from swipewatch.resolvers import alerts, cases, entities
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page
from swipewatch.resolvers.subscriptions import EventSource
from swipewatch.schema.accounts import Account
from swipewatch.schema.alerts import Alert, AlertConnection, LazyCase
from swipewatch.schema.cards import Card, card_with_id
from swipewatch.schema.fields import Info, described, optional, serves
from swipewatch.schema.filters import read_key
from swipewatch.schema.paging import Connection, Edge, PageInfo
from swipewatch.schema.scalars import Count

strawberry.enum(CaseState, description="A SNOOZED case is OPEN again at its time, or with its next alert.")
strawberry.enum(
    CasePriority,
    description="A case is NORMAL at first, HIGH once it has a blocked or high-risk transaction, and URGENT "
    "with ten open alerts. Only a person makes one LOW.",
)
strawberry.enum(
    CaseOrder, description="URGENCY is by priority and then by due time, as `claimCase` hands cases out."
)
strawberry.enum(ListedField)

Stored = strawberry.Parent[domain.Case]
Logged = strawberry.Parent[domain.CaseEvent]
Granted = strawberry.Parent[domain.Exemption]


@strawberry.type
class CaseAmount:
    currency: str
    total: Decimal


@strawberry.type(description="One entry in a case's timeline. A field is null unless its type has it.")
class CaseEvent:
    type: EventType
    cursor: str = described("For the subscription's `after`.")
    at: datetime
    author: str | None = described("Null if nobody did it, as when an alert arrives or a snooze ends.")
    note: str | None
    label: Label | None = described("The case's when it was closed, or an alert's when it was settled.")
    assignee: str | None = described("Who was given the case. Null if it went back to the queue.")
    priority: CasePriority | None
    until: datetime | None = described("The end of a snooze, a listing or an exemption, or a new due time.")
    list: str | None
    field: ListedField | None = described("What of the alert's transaction was put on `list`.")
    rule: str | None = described("The rule of an exemption.")

    @serves(Count, "The case's `version` just after this.")
    @staticmethod
    def version(event: Logged) -> int:
        return event.seq

    @serves(LazyCase | None, "As it is now. Null once retention has dropped it.")
    @staticmethod
    async def case(event: Logged, info: Info) -> domain.Case | None:
        return await cases.linked_case(info.context, event.case_id)

    @serves(Alert | None, "The one that it is about.")
    @staticmethod
    async def alert(event: Logged, info: Info) -> rules.Alert | None:
        return await alerts.alert(info.context, str(event.alert_seq)) if event.alert_seq else None

    @serves(LazyCase | None, "The case that the alert moved to.")
    @staticmethod
    async def moved_to(event: Logged, info: Info) -> domain.Case | None:
        return await cases.linked_case(info.context, event.moved_to)


@strawberry.type(description="Until it expires, this rule decides nothing about this card. Others still do.")
class Exemption:
    rule: str
    expires_at: datetime
    granted_by: str

    @serves(Card)
    @staticmethod
    async def card(exemption: Granted, info: Info) -> entities.Card:
        return await card_with_id(info, exemption.card)

    @serves(LazyCase | None, "The one that granted it.")
    @staticmethod
    async def case(exemption: Granted, info: Info) -> domain.Case | None:
        return await cases.linked_case(info.context, exemption.case_id)


@strawberry.type(description="A card, or else an account, whose alerts go to a ring's case.")
class CaseMember:
    account: Account | None

    @serves(Card | None)
    @staticmethod
    async def card(member: strawberry.Parent[Holder], info: Info) -> entities.Card | None:
        return await card_with_id(info, member.card) if member.card else None


@strawberry.type(description="The alerts of one account, or else of one card or transaction; or of a ring.")
class Case:
    id: strawberry.ID
    version: Count = described("Goes up with each event. Give it to `closeCase`, to judge only what you saw.")
    state: CaseState
    priority: CasePriority
    assignee: str | None
    account: Account | None
    opened_at: datetime
    due_at: datetime
    snoozed_until: datetime | None
    closed_at: datetime | None
    closed_by: str | None
    label: Label | None = described(
        "How it ended: FRAUD if any of its transactions was, and null if none had a label. A later label "
        "shows in the timeline, and doesn't change this."
    )
    alert_count: Count
    open_alert_count: Count
    rules: list[str] = described("The live rules that raised its alerts.")
    member_count: Count = described("0 unless it has taken in a ring. It then has no `account` or `card`.")

    @serves(list[CaseMember], "In the order in which they joined. The first is whom the case began with.")
    @staticmethod
    async def members(case: Stored, info: Info, first: int = 100) -> list[Holder]:
        return await cases.members(info.context, case, first)

    @serves(Card | None, "Null unless the case is a card's. An account's may have several cards.")
    @staticmethod
    async def card(case: Stored, info: Info) -> entities.Card | None:
        return await card_with_id(info, case.card) if case.card else None

    @serves(bool, "It is OPEN, and past its due time.")
    @staticmethod
    def overdue(case: Stored) -> bool:
        return case.overdue

    @serves(list[CaseAmount], "The sum of its alerts' transactions in each currency, declined ones too.")
    @staticmethod
    async def amounts(case: Stored, info: Info) -> list[domain.CaseAmount]:
        return await cases.amounts(info.context, case, only_approved=False)

    @serves(list[CaseAmount], "The part of `amounts` whose status is APPROVED.")
    @staticmethod
    async def approved_amounts(case: Stored, info: Info) -> list[domain.CaseAmount]:
        return await cases.amounts(info.context, case, only_approved=True)

    @serves(AlertConnection, "The last raised first.")
    @staticmethod
    async def alerts(case: Stored, info: Info, first: int = 50, after: str | None = None) -> alerts.AlertPage:
        return await cases.alerts(info.context, case, first, after)

    @serves(
        Connection[CaseEvent], "Its alerts, notes and actions, the newest first. It is only ever added to."
    )
    @staticmethod
    async def timeline(
        case: Stored,
        info: Info,
        types: list[EventType] | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> Page[domain.CaseEvent]:
        return await cases.timeline(info.context, case, types, first, after)

    @serves(list[Exemption], "Those in force, from this case or another of the same account or card.")
    @staticmethod
    async def exemptions(case: Stored, info: Info) -> list[domain.Exemption]:
        return await cases.exemptions_of(info.context, case)


@strawberry.type
class CaseConnection:
    nodes: list[Case]
    edges: list[Edge[Case]]
    page_info: PageInfo
    live_cursor: str = described("Subscribe to `caseEvents` after this, and no change to the list is missed.")

    @serves(Count)
    @staticmethod
    async def total_count(page: strawberry.Parent[cases.CasePage], info: Info) -> int:
        return await cases.total_count(info.context, page.filter)


@strawberry.input(description="Fields combine with AND.")
class CaseFilter:
    assignee: str | None = optional("For your own, give `viewer.name`.")
    assigned: bool | None = None
    overdue: bool | None = None
    priority: list[CasePriority] | None = None
    rule: str | None = optional("This live rule raised one of its alerts.")
    account: strawberry.ID | None = optional("The case is this account's, or has it as a member.")
    card: strawberry.ID | None = optional("The same for a card, which has a case where there is no account.")

    def read(self, context: Context, state: CaseState | None) -> domain.CaseFilter:
        return domain.CaseFilter(
            state,
            self.assignee and self.assignee.strip(),
            self.assigned,
            self.overdue,
            self.priority,
            self.rule and self.rule.strip(),
            self.account and read_key(context, Dimension.ACCOUNT, self.account),
            self.card and keep_card(self.card, context.runtime.secret).id,
        )


@strawberry.type
class Query:
    @serves(Case | None)
    async def case(self, info: Info, id: strawberry.ID) -> domain.Case | None:
        return await cases.case(info.context, id)

    @serves(CaseConnection)
    async def cases(
        self,
        info: Info,
        state: CaseState | None = None,
        where: CaseFilter | None = None,
        order_by: CaseOrder = CaseOrder.OLDEST,
        first: int = 50,
        after: str | None = None,
    ) -> cases.CasePage:
        filter = (where or CaseFilter()).read(info.context, state)
        return await cases.cases(info.context, filter, order_by, first, after)

    @serves(list[str], "Those to whom a case can be handed: keys that may work cases, and whoever has.")
    async def caseworkers(self, info: Info) -> list[str]:
        return await cases.caseworkers(info.context)

    @serves(Connection[Exemption], "Those in force, the first to expire first.")
    async def exemptions(
        self, info: Info, rule: str | None = None, first: int = 50, after: str | None = None
    ) -> Page[domain.Exemption]:
        return await cases.exemptions(info.context, rule and rule.strip(), first, after)


@strawberry.type
class Subscription:
    @serves(
        CaseEvent,
        "Each event once, in order. With `after` (a `CaseEvent.cursor` or a `liveCursor` of `cases`), first "
        "all that came after it; without, from now.",
    )
    def case_events(
        self,
        types: list[EventType] | None = None,
        case: strawberry.ID | None = None,
        after: str | None = None,
    ) -> EventSource:
        return cases.follow(types, case, after)
