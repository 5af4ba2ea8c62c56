"""A line of JSON becomes a transaction or an adjustment, or the reason why it is neither."""

import msgspec

from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.card_numbers import find_own
from swipewatch.domain.cards import card_number
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Problem
from swipewatch.domain.transaction import TransactionInput
from swipewatch.ingest.texts import MAX_NAME
from swipewatch.ingest.validate import Rejection

_decode_transaction = msgspec.json.Decoder(TransactionInput).decode
_decode_adjustment = msgspec.json.Decoder(AdjustmentInput).decode


class _Identified(msgspec.Struct, rename="camel"):
    """What a line says of itself, even if the rest of it is faulty."""

    id: object = None
    transaction_id: object = None
    kind: object = None
    card: object = None

    @property
    def is_adjustment(self) -> bool:
        return self.transaction_id is not None and (self.kind is not None or self.id is not None)

    def shown(self, id: object) -> str | None:
        if not isinstance(id, str | int) or isinstance(id, bool):
            return None
        text, own = str(id), card_number(str(self.card))
        return None if len(text) > MAX_NAME or (own and any(find_own(text, own))) else text


def parse_line(line: bytes) -> TransactionInput | AdjustmentInput | Rejection:
    """A line that has a `transactionId` is an adjustment."""
    sent = _Identified()
    try:
        try:
            return _decode_transaction(line)
        except msgspec.ValidationError:
            if not (sent := _identify(line)).is_adjustment:
                raise
            return _decode_adjustment(line)
    except msgspec.ValidationError as error:
        complaint, _, path = mask_digits(str(error)).partition(" - at `$.")
        complaint, field = complaint[:MAX_NAME], path.rstrip("`") or None
        problems = (Problem("INVALID", f"{field}: {complaint}" if field else complaint, field),)
        if sent.is_adjustment:
            return Rejection(sent.shown(sent.transaction_id), problems, sent.shown(sent.id) or "")
        return Rejection(sent.shown(sent.id), problems)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        reason = (
            error if isinstance(error, msgspec.DecodeError) else "it is not UTF-8, or is nested too deeply"
        )
        return Rejection(None, (Problem("UNREADABLE", f"the line can't be read: {reason}"),))


def _identify(line: bytes) -> _Identified:
    try:
        return msgspec.json.decode(line, type=_Identified)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _Identified()
