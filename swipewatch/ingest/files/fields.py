"""The fields that each kind of file can fill, and the column names by which each is known."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from swipewatch.domain.imports import ImportKind


class Form(Enum):
    """How a field's cells are read."""

    ID = auto()
    KEY = auto()  # Names something, and may look like a number.
    CARD = auto()
    TEXT = auto()
    TIME = auto()
    AMOUNT = auto()
    CURRENCY = auto()
    NUMBER = auto()
    LABEL = auto()
    STATUS = auto()
    LIST = auto()
    JSON = auto()


@dataclass(frozen=True, slots=True)
class Field:
    name: str  # As in the API.
    form: Form
    # Column names, as `squeeze` leaves them. Those after a "|" count only where none before it is found.
    known_as: str
    required: bool = False

    def rank(self, column: str) -> int | None:
        """How well a column's name fits: 0 is best, and None is not at all."""
        tiers = enumerate(self.known_as.split("|"))
        return next((tier for tier, names in tiers if not _readings(column).isdisjoint(names.split())), None)


def squeeze(column: str) -> str:
    """A name with no capitals, accents, spaces or punctuation, and with "transaction" spelled one way."""
    letters = "".join(
        filter(str.isalnum, unicodedata.normalize("NFKD", column).casefold().replace("#", "no"))
    )
    return re.sub("^(?:transactions?|trans|txn|trx|tx)(?!fer|port|it)", "tx", letters)


@lru_cache(maxsize=4096)
def _readings(column: str) -> frozenset[str]:
    """The whole name, then without a unit, as in "Amount (EUR)", or a table, as in "FIN.TRANSACTION DATE"."""
    bare = re.sub(r" \(\d+\)$", "", column)  # A repeated name has its place after it.
    bare = _UNIT.sub("", unicodedata.normalize("NFKC", bare))
    last = bare.rpartition(".")[2]
    # One word is not enough: "merchant.id" is no id of a transaction.
    return frozenset(map(squeeze, [column, bare, last if re.search(r"\w[ _]\w", last) else bare]))


def currency_in(column: str) -> str | None:
    """The sign or code in a name such as "Amount (€)" or "amount_eur"."""
    unit = _UNIT.search(unicodedata.normalize("NFKC", column))
    return unit[0].strip(" _()[]").removeprefix("in ").upper() if unit else None


# Only a unit that changes nothing: "Amount (cents)" and "Date (PST)" are left for the user to map.
_UNIT = re.compile(
    r"\s*[(\[](?:in )?(?:[A-Z]{3}(?<![SDE]T)|[€£$¥₹]|(?i:utc|[dmyhs/.: -]{8,}))[)\]]$"
    r"|[ _](?i:in )?(?i:[€£$]|utc|usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|inr|brl|mxn|sek|nok|dkk|pln|czk)$"
)

_ID = "id txid txno txnum txnumber txref txreference | paymentid chargeid uuid"
_ACCOUNT = (
    "account accountid accountno accountnumber acct acctid acctno"
    " | customerid clientid userid customer client user"
)
_AMOUNT = (
    "amount amt txamount txamt betrag montant importe importo valor bedrag сумма"
    " | billingamount value txvalue"
)
_CURRENCY = "currency currencycode ccy txcurrency wahrung waehrung devise moneda валюта"
_CATEGORY = (
    "category categoryid productcategory merchantcategory kategorie | mcc mcccode merchantcategorycode"
)
_LABEL = (
    "label fraud isfraud txfraud fraudlabel fraudflag fraudulent isfraudulent | chargeback ischargeback class"
)
_KNOWN_AT = (
    "labelledat labeledat knownat whenknown reportedat reporteddate chargebackdate disputedate labeldate"
)
_NOTES = "notes | note | memo | comments | comment | remarks | verwendungszweck"

_ATTRIBUTES = Field("attributes", Form.JSON, "attributes")
CARD = Field(
    "card",
    Form.CARD,
    "card cardnumber cardnum cardno ccnum ccnumber ccno creditcard creditcardnumber pan primaryaccountnumber"
    " creditcardno creditcardnum debitcardnumber debitcardno fullcardnumber"
    " cardid cardtoken maskedpan maskedcard kartennummer numerodecarte",
)

FIELDS = {
    ImportKind.TRANSACTIONS: (
        Field("id", Form.ID, _ID),
        Field(
            "occurredAt",
            Form.TIME,
            "occurredat date time datetime dateandtime timestamp txdate txtime txdatetime txtimestamp"
            " txdatetranstime unixtime epoch eventtime purchasedate paymentdate datum buchungstag fecha дата"
            " | createdat created createddate starteddate posteddate postdate postingdate bookingdate ts"
            " | valuedate completeddate | data",
            required=True,
        ),
        Field("amount", Form.AMOUNT, _AMOUNT, required=True),
        Field("currency", Form.CURRENCY, _CURRENCY),
        CARD,
        Field("bin", Form.KEY, "bin cardbin iin"),
        Field("network", Form.TEXT, "network cardnetwork cardbrand cardscheme | scheme"),
        Field("account", Form.KEY, _ACCOUNT),
        Field(
            "merchant",
            Form.KEY,
            "merchant merchantname payee handler haendler commercant comercio"
            " | vendor vendorname supplier suppliername counterparty store shop"
            " | beneficiary empfanger zahlungsempfanger auftraggeberempfanger"
            " | merchantid | terminalid | description",
        ),
        Field("category", Form.KEY, _CATEGORY),
        Field("type", Form.TEXT, "type txtype"),
        Field("location", Form.TEXT, "location txlocation merchantlocation | merchantcity | city"),
        Field("latitude", Form.NUMBER, "merchlat merchantlat merchantlatitude | latitude lat"),
        Field(
            "longitude",
            Form.NUMBER,
            "merchlong merchlon merchantlong merchantlongitude | longitude long lon lng",
        ),
        Field("status", Form.STATUS, "status txstatus authstatus | approved isapproved declined isdeclined"),
        Field("label", Form.LABEL, _LABEL),
        Field("labelledAt", Form.TIME, _KNOWN_AT),
        Field("riskScore", Form.NUMBER, "riskscore"),
        Field("tags", Form.LIST, "tags tag"),
        Field("notes", Form.TEXT, f"{_NOTES} | description"),
        Field("items", Form.JSON, "items"),
        _ATTRIBUTES,
    ),
    ImportKind.LABELS: (
        Field(
            "id",
            Form.ID,
            "txid txno txnum txnumber txref txreference | paymentid chargeid | id",
            required=True,
        ),
        Field("label", Form.LABEL, f"{_LABEL} verdict", required=True),
        Field("knownAt", Form.TIME, f"{_KNOWN_AT} | date when known reported timestamp createdat"),
        Field("note", Form.TEXT, f"{_NOTES} | reason description"),
    ),
    ImportKind.ACCOUNTS: (
        Field("id", Form.KEY, f"id {_ACCOUNT}", required=True),
        Field("name", Form.TEXT, "name accountname fullname customername clientname holder accountholder"),
        _ATTRIBUTES,
    ),
    ImportKind.CATEGORIES: (
        Field("id", Form.KEY, "id categoryid | code", required=True),
        Field("name", Form.TEXT, "name categoryname | category title"),
        Field("description", Form.TEXT, "description"),
        Field(
            "codes", Form.TEXT, "codes mcc mccs mcccode mcccodes merchantcategorycode merchantcategorycodes"
        ),
    ),
    ImportKind.RECURRING: (
        Field("id", Form.ID, "id subscriptionid"),
        Field("account", Form.KEY, _ACCOUNT, required=True),
        Field("category", Form.KEY, _CATEGORY),
        Field("merchant", Form.KEY, "merchant merchantname payee company productcompany | vendor provider"),
        Field("amount", Form.AMOUNT, f"{_AMOUNT} price", required=True),
        Field("currency", Form.CURRENCY, _CURRENCY),
        Field("start", Form.TIME, "start startdate datestart startedat startsat from | date", required=True),
        Field("end", Form.TIME, "end enddate dateend endedat endsat to until cancelledat canceledat"),
    ),
}
