"""Creates and revokes keys, for the API and the command line."""

from swipewatch.db.connection.database import Database
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.keys import insert_key, mark_revoked
from swipewatch.db.write.lock import writing
from swipewatch.domain.caller import Role
from swipewatch.domain.keys import ADMIN_NAME, Key, key_digest, new_key
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret

MAX_NAME = 100


def read_name(text: str) -> str:
    """A name that the audit log can show as an author. A slash parts a key's name from its token's."""
    name = text.strip()
    if not 0 < len(name) <= MAX_NAME or not name.isprintable() or "/" in name:
        raise Refusal(f"a name is 1 to {MAX_NAME} printable characters, with no slash", field="name")
    return stored_name(name)


def stored_name(text: str) -> str:
    return mask_numbers(text.strip())


async def create_key(db: Database, author: str, name: str, role: Role) -> tuple[Key, str]:
    """The key, and its secret, which is not kept."""
    name, secret = read_name(name), new_key()
    async with writing(db) as write:
        key = Key(name, role, write.now, author)
        if name == ADMIN_NAME or not await insert_key(
            write, key, key_digest(secret, Secret(db.settings.secret_key))
        ):
            raise Refusal(
                f'there is already a key named "{name}": choose another name', code="TAKEN", field="name"
            )
        await audit(write, author, "createKey", name, {"role": role})
    return key, secret


async def revoke_key(db: Database, author: str, name: str) -> Key:
    name = read_name(name)
    if name == ADMIN_NAME:
        raise Refusal("the admin key is a setting: change SWIPEWATCH_ADMIN_KEY and restart", field="name")
    async with writing(db) as write:
        if (key := await mark_revoked(write, name)) is None:
            raise Refusal(f'there is no live key named "{name}"', code="NOT_FOUND", field="name")
        await audit(write, author, "revokeKey", name)
    return key
