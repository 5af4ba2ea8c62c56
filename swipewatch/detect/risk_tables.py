"""Saves a risk table as it stands, so that rules can read it as `risk.NAME`."""

from datetime import UTC, datetime

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.reports.risk import fetch_shared_keys, fetch_table
from swipewatch.db.tables import risk_tables as stored
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.lock import locked, preparing
from swipewatch.detect.language.source import unknown
from swipewatch.detect.readers import first_reader
from swipewatch.domain.conditions import risks_in
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.names import read_identifier
from swipewatch.domain.problems import Refusal
from swipewatch.domain.risk import SAVED_BY, KeyRisk, RiskQuestion, SavedRiskTable, kept_risk
from swipewatch.domain.secret import Secret


async def save_risk_table(
    db: Database, secret: Secret, author: str, name: str, question: RiskQuestion
) -> SavedRiskTable:
    name, now = _read_name(name), datetime.now(UTC)
    base_rate, risks = await _computed(db, question)
    by, learned_until = question.by, min(now, question.positives.reach().end)
    table = SavedRiskTable(
        name, by.dimension, by.attribute, question.unit, base_rate, len(risks), learned_until, now, author
    )
    async with preparing(db) as connection:
        before = (await stored.all_tables(connection)).get(name)
        await stored.replace(connection, table, risks)
        async with locked(connection) as write:
            if len(await stored.all_tables(connection)) > (most := db.settings.limits.saved_risk_tables):
                raise Refusal(f"at most {most} risk tables can be saved: delete one", code="LIMIT")
            if before and before.key != table.key:
                await _require_unused(connection, secret, name, "so it must stay by the same field", "by")
            write.changed(stored.TOPIC)
            await audit(write, author, "saveRiskTable", name, {"entries": table.size})
    return table


async def delete_risk_table(db: Database, secret: Secret, author: str, name: str) -> None:
    name = _read_name(name)
    async with preparing(db) as connection:
        if name not in (saved := await stored.all_tables(connection)):
            raise Refusal(unknown("risk table", name, saved), code="NOT_FOUND", field="name")
        await stored.delete(connection, name)
        async with locked(connection) as write:
            await _require_unused(connection, secret, name, "so it can't be deleted", "name")
            write.changed(stored.TOPIC)
            await audit(write, author, "deleteRiskTable", name)


def _read_name(name: str) -> str:
    return read_identifier(name, "a risk table", "risk.by_merchant")


async def _computed(db: Database, question: RiskQuestion) -> tuple[float, list[KeyRisk]]:
    """The base rate, and each entry that may be kept."""
    limits, by = db.settings.limits, question.by
    if by.dimension not in (*SAVED_BY, Dimension.ATTRIBUTE):
        raise Refusal(
            f"a saved risk table is by {', '.join(SAVED_BY)} or ATTRIBUTE. For a card, an account or a "
            'device, use a window such as fraud_rate(by=device, over="30d")',
            field="by",
        )
    table = await fetch_table(db, question, limits.saved_risk_entries + 1)
    if not table.base_rate:
        raise Refusal("no transaction in `where` matches `target`, so there is no risk", field="target")
    if len(table.entries) > limits.saved_risk_entries:
        raise Refusal(
            f"a saved risk table is limited to {limits.saved_risk_entries:,} values: narrow `where`",
            code="LIMIT",
            field="where",
        )
    risks = [KeyRisk(entry.key, kept_risk(entry.smoothed_risk or 0)) for entry in table.entries]
    if by.dimension is Dimension.ATTRIBUTE:
        # An attribute may hold someone's email or device, and erasure doesn't look in saved tables.
        if not (shared := set(await fetch_shared_keys(db, by, question.where, len(risks)))):
            raise Refusal(
                f"no value of this attribute is shared by {limits.people_per_shared_value} accounts or "
                "cards, and a rarer one is never kept, since it may identify someone",
                field="attribute",
            )
        risks = [each for each in risks if each.key is None or each.key in shared]
    return table.base_rate, risks


async def _require_unused(connection: Connection, secret: Secret, name: str, so: str, field: str) -> None:
    if reader := await first_reader(connection, secret, risks_in, name):
        raise Refusal(f"{reader} reads this risk table, {so}", code="IN_USE", field=field)
