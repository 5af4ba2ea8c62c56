"""An adjustment's reason: a network's code, or words."""

import re

# A reason that is only a code names nobody. One in words may, so it is as private as a note.
CODE = "^[A-Z]{0,2}[0-9][0-9.]{0,4}$"  # PostgreSQL reads this pattern too.
ERASED_REASON = "(erased)"

_NETWORK_CODE = re.compile(
    r"(?:(?:visa|mastercard|mc|amex|american express|discover|reason|code|rc)\W*)*"
    r"(1[0-3]\.[0-9]|[47][0-9]{3}|(?:[ACFMPR]|UA)[0-9]{2}|FR[0-9])\b",
    re.IGNORECASE,
)
_FRAUD_CODE = re.compile(
    r"10\.[1-5]|"  # Visa
    r"48(?:37|40|49|63|70|71)|"  # Mastercard
    r"F[0-9]{2}|FR[246]|45(?:27|40)|47(?:63|98|99)|"  # American Express
    r"UA0[1256]|486[67]|7030"  # Discover
)
_FRAUD = re.compile("fraud|betrug", re.IGNORECASE)
_NOT_FRAUD = re.compile(r"(?<![a-z])(?:no|not|non|kein)[\W_]?(?:a )?(?:fraud|betrug)", re.IGNORECASE)
# These mean fraud when they are said of a card or a payment, but not of what was bought.
_MISUSE = re.compile(
    "unauthori[sz]ed|unrecogni[sz]ed|not recogni[sz]e|no cardholder auth|stolen|counterfeit", re.IGNORECASE
)
_GOODS = re.compile("merchandise|goods|product|package|parcel", re.IGNORECASE)


def is_fraud_reason(reason: str) -> bool:
    """A code outweighs all words but "fraud" itself: Visa's 13.4, Counterfeit Merchandise, is no fraud."""
    code = _NETWORK_CODE.match(reason)
    if code and _FRAUD_CODE.fullmatch(code[1].upper()):
        return True
    if _FRAUD.search(reason):
        return not _NOT_FRAUD.search(reason)
    return not code and bool(_MISUSE.search(reason)) and not _GOODS.search(reason)


def anonymised_reason(reason: str | None) -> str | None:
    return reason if reason and re.match(CODE, reason) else None
