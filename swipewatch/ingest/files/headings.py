"""What a column's heading says, however it is spelled."""

import re
import unicodedata
from functools import lru_cache

# Only a unit that changes no value: "Amount (cents)" and "Date (PST)" are left for the user to map.
_UNIT = re.compile(
    r"\s*[(\[](?:in )?(?:(?!TIP|TAX|FEE|VAT)[A-Z]{3}(?<![SDE]T)|[€£$¥₹]|"
    r"(?i:utc|gmt|[dmyhs/.: -]{8,}))[)\]]$"
    r"|[ _](?i:in )?(?i:[€£$]|utc|usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|inr|brl|mxn|sek|nok|dkk|pln|czk|sgd)$"
)
_TRANSACTION = re.compile(
    r"^(?:transactions\b|transaction|transaktions?|transactie|trans(?!fer|port|it)|txn|trx)"
)

AMOUNT_WORD = r"\bamt\b|amount|betrag|montant|\bimport[eo]\b|bedrag|\bvalor\b|belopp|kwota|castka|сумма"
CURRENCY_WORD = (
    r"\b(?:cur|curr|ccy|munt|monn|mena)\b|currency|wae?hrung|devise|monnaie|divisa|mon?eda|[vw]aluta|валюта"
)


@lru_cache(maxsize=4096)
def words(heading: str) -> str:
    """In lower case, without accents, and with one space between words: "cardNo." gives "card no"."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).replace("#", " no ")
    letters = unicodedata.normalize("NFKD", spaced).casefold()
    return " ".join(re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c))))


def heading_key(heading: str) -> str:
    """The heading's letters and digits alone, with "transaction" spelled one way."""
    return _TRANSACTION.sub("tx", words(heading)).replace(" ", "")


def mentions(heading: str, pattern: str) -> bool:
    """Whether a regular expression is found among the heading's `words`."""
    return re.search(pattern, words(heading)) is not None


def without_unit(heading: str) -> str:
    return _UNIT.sub("", unicodedata.normalize("NFKC", heading))


@lru_cache(maxsize=4096)
def spellings(heading: str) -> frozenset[str]:
    """The whole name, then without a unit, as in "Amount (EUR)", or a table, as in "FIN.TRANSACTION DATE"."""
    bare = without_unit(re.sub(r" \(\d+\)$", "", heading))  # A repeated name has its place after it.
    last = bare.rpartition(".")[2]
    # One word is not enough: "merchant.id" is no id of a transaction.
    return frozenset(map(heading_key, [heading, bare, last if re.search(r"\w[ _]\w", last) else bare]))


def unit_in(heading: str) -> str | None:
    """The symbol or code in a name such as "Amount (€)", "amount_eur" or "Created (UTC)"."""
    unit = _UNIT.search(unicodedata.normalize("NFKC", heading))
    return unit[0].strip(" _()[]").upper().removeprefix("IN ") if unit else None


def says_utc(heading: str) -> bool:
    return unit_in(heading) in ("UTC", "GMT")
