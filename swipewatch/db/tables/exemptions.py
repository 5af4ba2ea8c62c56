"""The cards that may pass a rule for a while."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import asdict

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.sql import insert_rows
from swipewatch.db.write.lock import Write
from swipewatch.domain.cases import Exemption
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.topics import Topic

Place = tuple[datetime, str, str]  # An exemption's expiry, rule and card.

_SELECT = f"SELECT {', '.join(Exemption.__struct_fields__)} FROM exemptions"
_REPLACING = """ON CONFLICT (rule, card) DO UPDATE SET (expires_at, granted_by, case_id, version) =
    (excluded.expires_at, excluded.granted_by, excluded.case_id, excluded.version)"""


async def save(write: Write, exemption: Exemption) -> None:
    """An exemption is ended by saving it with an expiry that has passed."""
    await insert_rows(
        write.connection, "exemptions", [asdict(exemption) | {"version": write.version}], _REPLACING
    )
    write.changed(Topic.EXEMPTIONS)


async def changed_since(connection: Connection, version: int | None) -> list[Exemption]:
    """With no version, all that are in force."""
    if version is None:
        rows = await connection.fetch(f"{_SELECT} WHERE expires_at > now()")
    else:
        rows = await connection.fetch(f"{_SELECT} WHERE version > $1", version)
    return [Exemption(*row) for row in rows]


async def in_force(connection: Connection, rule: str, card: str) -> Exemption | None:
    row = await connection.fetchrow(
        f"{_SELECT} WHERE rule = $1 AND card = $2 AND expires_at > now()", rule, card
    )
    return Exemption(*row) if row else None


async def page(db: Database, rule: str | None, after: Place | None, limit: int) -> list[Exemption]:
    """Those in force, the first to expire first."""
    rows = await db.fetch(
        f"""{_SELECT} WHERE expires_at > now() AND ($1::text IS NULL OR rule = $1)
            AND (expires_at, rule, card) > ($2, $3, $4)
        ORDER BY expires_at, rule, card LIMIT $5""",
        rule,
        *(after or (EARLIEST, "", "")),
        limit,
    )
    return [Exemption(*row) for row in rows]


async def fetch_of_cases(db: Database, _: None, ids: Sequence[int]) -> list[list[Exemption]]:
    """Those in force for each case's subject or members, whichever of their cases granted them."""
    rows = await db.fetch(
        f"""SELECT own.id, e.* FROM cases AS own, LATERAL (
            {_SELECT} WHERE expires_at > now() AND (card = ANY(ARRAY(
                SELECT card FROM case_members WHERE case_id = own.id
            )) OR case_id = ANY(ARRAY(
                WITH about AS (
                    SELECT own.account, own.card
                    UNION ALL SELECT account, card FROM case_members WHERE case_id = own.id
                )
                SELECT own.id UNION SELECT id FROM about, LATERAL (
                    SELECT id FROM cases WHERE account = about.account OR card = about.card UNION ALL
                    SELECT case_id FROM case_members WHERE account = about.account OR card = about.card
                ) AS theirs
            )))
        ) AS e WHERE own.id = ANY($1) ORDER BY expires_at, rule""",
        ids,
    )
    found: dict[int, list[Exemption]] = {id: [] for id in ids}
    for id, *fields in rows:
        found[id].append(Exemption(*fields))
    return [found[id] for id in ids]
