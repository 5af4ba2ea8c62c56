"""A line of JSON becomes a transaction, or the reason why it is none."""

import msgspec

from swipewatch.domain.card_numbers import find_own
from swipewatch.domain.cards import card_number
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Problem
from swipewatch.domain.transaction import TransactionInput
from swipewatch.ingest.texts import MAX_NAME
from swipewatch.ingest.validate import Rejection

_decode = msgspec.json.Decoder(TransactionInput).decode


class _Identified(msgspec.Struct):
    id: str | int
    card: object = None


def parse_line(line: bytes) -> TransactionInput | Rejection:
    try:
        return _decode(line)
    except msgspec.ValidationError as error:
        complaint, _, path = mask_digits(str(error)).partition(" - at `$.")
        complaint, field = complaint[:MAX_NAME], path.rstrip("`") or None
        return Rejection(
            _id_of(line), (Problem("INVALID", f"{field}: {complaint}" if field else complaint, field),)
        )
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        reason = (
            error if isinstance(error, msgspec.DecodeError) else "it is not UTF-8, or is nested too deeply"
        )
        return Rejection(None, (Problem("UNREADABLE", f"the line can't be read: {reason}"),))


def _id_of(line: bytes) -> str | None:
    try:
        sent = msgspec.json.decode(line, type=_Identified)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    id, own = str(sent.id), card_number(str(sent.card))
    return None if len(id) > MAX_NAME or (own and any(find_own(id, own))) else id
