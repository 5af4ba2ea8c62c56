"""What a case can change about later decisions: the items of a list, and a card's exemption from a rule."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime, timedelta

from msgspec.structs import replace

from swipewatch.cases.actions import find, working
from swipewatch.cases.gathering import catch_up
from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import find_transactions
from swipewatch.db.tables import case_alerts, exemptions, lists
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.rules import current_rules
from swipewatch.db.write.casework import case_locked
from swipewatch.db.write.lock import locked, preparing
from swipewatch.detect.language.source import unknown
from swipewatch.detect.rulebook import list_tests
from swipewatch.domain.cards import KeptCard, display
from swipewatch.domain.cases import Case, CaseEvent, Exemption, ListedField
from swipewatch.domain.conditions import Field
from swipewatch.domain.events import EventType
from swipewatch.domain.lists import KeptItem, keep_item
from swipewatch.domain.masking import fingerprint_salt, mask_digits, mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import format_duration
from swipewatch.domain.transaction import Outcome, Transaction

LONGEST_EXEMPTION = timedelta(days=90)


async def add_to_list(
    db: Database,
    author: str,
    id: int,
    name: str,
    field: ListedField,
    transaction: str | None,
    expires_at: datetime | None,
) -> Case:
    secret, column = Secret(db.settings.secret_key), field.lower()
    await catch_up(db)
    async with preparing(db) as connection:
        if not await lists.claim(connection, name):
            message = mask_digits(unknown("list", name, await lists.all_lists(connection)))
            raise Refusal(message, code="NOT_FOUND", field="list")
        await _check_use(connection, secret, name, column)
        async with case_locked(connection) as work:
            case = await find(work, id)
            t = await _source(connection, case, column, transaction)
            await lists.add(connection, name, _one_item(t, column, secret), expires_at, shorten=False)
            event = CaseEvent(
                EventType.CASE_LISTED, author, None, t.seq, list=name, field=field, until=expires_at
            )
            work.log(case, event)
        async with locked(connection) as write:
            await lists.stamp(write, name, author)
            await audit(write, author, "addToListFromCase", name, {"case": id, "field": field})
    return case


async def _check_use(connection: Connection, secret: Secret, name: str, column: str) -> None:
    """A card on a list that rules compare with merchants would stop nothing, and nobody would notice."""
    tested = {test.value for _, test in await list_tests(connection, secret, name)}
    names = sorted(value.name for value in tested if isinstance(value, Field))
    if tested and len(names) == len(tested) and column not in names:
        message = (
            f"rules compare this list only with {' and '.join(names)}, so a {column} on it would do nothing"
        )
        raise Refusal(message, field="list")


async def _one_item(t: Transaction, column: str, secret: Secret) -> AsyncIterator[Collection[KeptItem]]:
    item = keep_item(getattr(t, column), secret, fingerprint_salt(secret))
    if column == "card" and t.card:
        item = item._replace(value=display(KeptCard(t.card, t.bin, t.last4, t.card_length)))
    yield [item]


async def exempt(
    db: Database, author: str, id: int, name: str, duration: timedelta, transaction: str | None
) -> Case:
    if not timedelta() < duration <= LONGEST_EXEMPTION:
        limit = format_duration(LONGEST_EXEMPTION)
        raise Refusal(f"an exemption lasts from 1s to the limit of {limit}", field="duration")
    async with working(db, author) as work:
        case = await find(work, id)
        rules = {rule.name: rule for rule in await current_rules(work.connection)}
        if name not in rules:
            raise Refusal(mask_digits(unknown("rule", name, rules)), code="NOT_FOUND", field="rule")
        if rules[name].action is Outcome.ALLOW:
            raise Refusal(f'"{name}" allows transactions, so there is nothing to pass', field="rule")
        t, until = await _source(work.connection, case, "card", transaction), work.now + duration
        assert t.card is not None
        work.log(case, CaseEvent(EventType.CASE_EXEMPTED, author, alert_seq=t.seq, rule=name, until=until))
        await work.save()
        async with locked(work.connection) as write:
            await exemptions.save(write, Exemption(name, t.card, until, author, id))
            await audit(write, author, "exemptFromCase", name, {"case": id, "until": until})
    return case


async def end_exemption(db: Database, author: str, rule: str, card: str) -> Case | None:
    """Returns the case that granted it, unless retention has dropped that."""
    async with working(db, author) as work:
        if (exemption := await exemptions.in_force(work.connection, rule, card)) is None:
            raise Refusal("this card has no exemption from this rule", code="NOT_FOUND", field="card")
        if case := await find(work, exemption.case_id) if exemption.case_id else None:
            work.log(case, CaseEvent(EventType.CASE_EXEMPTION_ENDED, author, rule=rule))
            await work.save()
        async with locked(work.connection) as write:
            await exemptions.save(write, replace(exemption, expires_at=work.now))
            await audit(write, author, "endExemption", rule, {"case": exemption.case_id})
    return case


async def _source(connection: Connection, case: Case, column: str, id: str | None) -> Transaction:
    """The transaction whose card, device or merchant is meant. It needs naming only if they differ."""
    if id is None:
        found = await case_alerts.one_for_each_value(connection, case.id, column, 2)
        if len(found) > 1:
            message = f"case {case.id} has more than one {column}: say which, by one of its transactions"
            raise Refusal(message, field="transaction")
    else:
        found = [*(await find_transactions(connection, [id])).values()]
        placed = await case_alerts.of_transactions(connection, [t.seq for t in found])
        if not any(alert.case_id == case.id for t in found for alert in placed[t.seq]):
            raise Refusal(
                f'"{mask_numbers(id)}" is not in case {case.id}', code="NOT_FOUND", field="transaction"
            )
    if not found or getattr(found[0], column) is None:
        raise Refusal(f"{'this transaction' if id else 'this case'} has no {column}", field="transaction")
    return found[0]
