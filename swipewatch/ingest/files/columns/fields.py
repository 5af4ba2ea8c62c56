"""The fields that each kind of file can fill, and the column names by which each is known."""

from dataclasses import dataclass

from swipewatch.domain.fields import ValueType
from swipewatch.domain.imports import ImportKind
from swipewatch.domain.transaction import API_NAMES, LATE_FIELDS, SENT
from swipewatch.ingest.files.headings import spellings
from swipewatch.ingest.validate import LATER_CONTENT


@dataclass(frozen=True, slots=True)
class Field:
    name: str  # As in the API.
    value_type: ValueType
    # Column names, as `heading_key` leaves them. Those after a "|" count only where none before it is found.
    known_as: str
    required: bool = False
    # Not a field of the API, but a column that says how to read one, such as a time zone.
    auxiliary: bool = False
    verbatim: bool = False  # Its cells are from an export of ours, and are taken as they are written.
    # Release 0.1.0 made such a column an attribute. Rules may read that, so it stays one beside the field.
    once_attribute: bool = False

    def rank(self, column: str) -> int | None:
        """How well a column's name fits: 0 is best, and None is not at all."""
        tiers = enumerate(self.known_as.split("|"))
        return next((tier for tier, names in tiers if not spellings(column).isdisjoint(names.split())), None)


_ID = (
    "id txid txno txnum txnumber txref txreference | paymentid chargeid uuid"
    " | balancetransactionid numerodetransaction codicetransazione iddetransaccion"
)
_ACCOUNT = (
    "account accountid accountno accountnumber acct acctid acctno"
    " | customerid clientid userid customer client user | nameorig"
)
_AMOUNT = (
    "amount amt txamount txamt betrag montant importe importo valor bedrag сумма"
    " | billingamount value txvalue"
    " | billinggrossamt billinggrossamount billedamount buchungsbetrag paymentamount purchaseamount"
    " belopp beløp beløb kwota castka tutar osszeg 金额 金額"
    " | gross grossamount grossamt brutto bruto lordo brut avantcommission amounttotal"
    " totalamount montanttotal montantdeloperation"
    " | originalgrossamt originalgrossamount originalamount originalbetrag | total"
)
_CURRENCY = "currency currencycode ccy txcurrency wahrung waehrung devise moneda валюта"
_CATEGORY = (
    "category categoryid productcategory merchantcategory kategorie | mcc mcccode merchantcategorycode"
)
_LABEL = (
    "label fraud isfraud txfraud fraudlabel fraudflag fraudulent isfraudulent | chargeback ischargeback class"
)
_KNOWN_AT = "labelledat labeledat knownat whenknown reportedat reporteddate labeldate"
_NOTES = "notes | note | memo | comments | comment | remarks | verwendungszweck"

_ATTRIBUTES = Field("attributes", ValueType.JSON, "attributes")
BILLING_CURRENCY = Field(
    "billingCurrency",
    ValueType.CURRENCY,
    "billingcurrency billingcurrencycode",
    auxiliary=True,
    once_attribute=True,
)
CARD = Field(
    "card",
    ValueType.CARD,
    "card cardnumber cardnum cardno ccnum ccnumber ccno creditcard creditcardnumber pan primaryaccountnumber"
    " creditcardno creditcardnum debitcardnumber debitcardno fullcardnumber"
    " cardtoken maskedpan maskedcard kartennummer numerodecarte"
    # Stripe gives a card a new id each time that it is entered, but always the same fingerprint.
    " | cardfingerprint paymentmethoddetailscardfingerprint | cardid"
    " | shopperpan maskedcardnumber numerodetarjeta numerocarta kaartnummer kredietkaart",
)
# The column names of a transaction's fields. A field that is not here is known by its own name.
_HEADINGS = {
    "id": _ID,
    "occurredAt": (
        "occurredat date time datetime dateandtime timestamp txdate txtime txdatetime txtimestamp"
        " txdatetranstime unixtime epoch eventtime purchasedate paymentdate datum buchungstag fecha дата"
        " | createdat created createddate starteddate posteddate postdate postingdate bookingdate ts"
        " | valuedate completeddate | data"
        " | createdon creationdate datecreated datestarted txstarted txdt orderdate belegdatum erstelltam"
        " datumdesbeginns datadiinizio datededebut dateoperation datedoperation datedeloperation"
        " fechaoperacion fechadeoperacion dataoperazione datatransazione txdatum dato 日期 日付"
        " | buchungsdatum boekdatum datecomptable datedecomptabilisation datacontabile dateprocessed"
        " | datedevaleur valutadatum wertstellung fechavalor datavaluta"
        " | heure uhrzeit zeit ora orario hora tijd | step"
    ),
    "amount": _AMOUNT,
    "currency": _CURRENCY,
    "card": CARD.known_as,
    "bin": "bin cardbin iin",
    "network": "network cardnetwork cardbrand cardscheme | scheme",
    "account": _ACCOUNT,
    "merchant": (
        "merchant merchantname payee handler haendler commercant comercio"
        " | vendor vendorname supplier suppliername counterparty store shop"
        " | beneficiary empfanger zahlungsempfanger auftraggeberempfanger"
        " | merchantid | terminalid | description"
        " | payeename partnername namedest handelaar naamtegenpartij beguenstigterzahlungspflichtiger"
        " | txdescription beschreibung descrizione descripcion descricao libelle omschrijving"
    ),
    "category": _CATEGORY,
    "type": "type txtype | reportingcategory",
    "location": "location txlocation merchantlocation | merchantcity | city",
    "latitude": "merchlat merchantlat merchantlatitude | latitude lat",
    "longitude": "merchlong merchlon merchantlong merchantlongitude | longitude long lon lng",
    "country": "merchantcountry merchantcountrycode | country countrycode",
    "device": "deviceid devicefingerprint | device",
    "ip": "ip ipaddress ipaddr | clientip customerip shopperip userip buyerip remoteip",
    "email": "email emailaddress | customeremail shopperemail buyeremail useremail payeremail",
    "status": "status txstatus authstatus | approved isapproved declined isdeclined",
    "declineReason": "declinereason | declinecode",
    "label": _LABEL,
    "labelledAt": _KNOWN_AT,
    "tags": "tags tag",
    "notes": f"{_NOTES} | description",
}

FIELDS = {
    ImportKind.TRANSACTIONS: (
        *(
            Field(
                API_NAMES[name],
                declared.value_type,
                _HEADINGS.get(API_NAMES[name], API_NAMES[name].lower()),
                required=declared.required and name != "id",  # A row without an id is given one.
                once_attribute=name in (*LATER_CONTENT, *LATE_FIELDS),
            )
            for name, declared in SENT.items()
        ),
        Field(
            "timeZone",
            ValueType.TEXT,
            "timezone tz txtimezone utcoffset"
            " zeitzone fuseauhoraire fusoorario fusohorario zonahoraria tijdzone",
            auxiliary=True,
        ),
        Field("direction", ValueType.TEXT, "", auxiliary=True),
        BILLING_CURRENCY,
        Field(
            "balance",
            ValueType.AMOUNT,
            "balance runningbalance runningbal saldo solde kontostand",
            auxiliary=True,
        ),
        Field(
            "last4",
            ValueType.TEXT,
            "cardlast4 cardlastfour cardlastfourdigits cardlast4digits pansuffix cardsummary"
            " | last4 lastfour last4digits lastfourdigits",
            auxiliary=True,
        ),
        Field(
            "disputedAt",
            ValueType.TIME,
            "chargebackdate disputedate | disputedat disputecreated chargebackat",
            auxiliary=True,
        ),
        Field(
            "disputeReason",
            ValueType.TEXT,
            "disputereason chargebackreason | disputereasoncode chargebackreasoncode",
            auxiliary=True,
        ),
        # A processor's ledger has a row for each chargeback, which names its payment by a reference.
        Field("chargebackOf", ValueType.KEY, "", auxiliary=True),
        Field("paymentReference", ValueType.KEY, "", auxiliary=True),
    ),
    ImportKind.LABELS: (
        Field(
            "id",
            ValueType.ID,
            "txid txno txnum txnumber txref txreference | paymentid chargeid | id",
            required=True,
        ),
        Field("label", ValueType.LABEL, f"{_LABEL} verdict", required=True),
        Field(
            "knownAt",
            ValueType.TIME,
            f"{_KNOWN_AT} chargebackdate disputedate | date when known reported timestamp createdat",
        ),
        Field("note", ValueType.TEXT, f"{_NOTES} | reason description"),
    ),
    ImportKind.ACCOUNTS: (
        Field("id", ValueType.KEY, f"id {_ACCOUNT}", required=True),
        Field(
            "name", ValueType.TEXT, "name accountname fullname customername clientname holder accountholder"
        ),
        _ATTRIBUTES,
    ),
    ImportKind.CATEGORIES: (
        Field("id", ValueType.KEY, "id categoryid | code", required=True),
        Field("name", ValueType.TEXT, "name categoryname | category title"),
        Field("description", ValueType.TEXT, "description"),
        Field(
            "codes",
            ValueType.TEXT,
            "codes mcc mccs mcccode mcccodes merchantcategorycode merchantcategorycodes",
        ),
    ),
    ImportKind.RECURRING: (
        Field("id", ValueType.ID, "id subscriptionid"),
        Field("account", ValueType.KEY, _ACCOUNT, required=True),
        Field("category", ValueType.KEY, _CATEGORY),
        Field(
            "merchant", ValueType.KEY, "merchant merchantname payee company productcompany | vendor provider"
        ),
        Field("amount", ValueType.AMOUNT, f"{_AMOUNT} price", required=True),
        Field("currency", ValueType.CURRENCY, _CURRENCY),
        Field(
            "start", ValueType.TIME, "start startdate datestart startedat startsat from | date", required=True
        ),
        Field("end", ValueType.TIME, "end enddate dateend endedat endsat to until cancelledat canceledat"),
    ),
    ImportKind.ADJUSTMENTS: (
        Field("id", ValueType.ID, "adjustmentid eventid | id"),
        Field("transactionId", ValueType.ID, "txid originaltxid | paymentid chargeid authid", required=True),
        Field("kind", ValueType.TEXT, "kind adjustmentkind adjustmenttype | eventtype type", required=True),
        Field("occurredAt", ValueType.TIME, _HEADINGS["occurredAt"], required=True),
        Field("amount", ValueType.AMOUNT, _AMOUNT, required=True),
        Field("currency", ValueType.CURRENCY, _CURRENCY),
        Field("reason", ValueType.TEXT, "reasoncode | reason chargebackreason disputereason"),
        Field("status", ValueType.STATUS, "status"),
    ),
    ImportKind.RATES: (
        Field("currency", ValueType.CURRENCY, _CURRENCY, required=True),
        Field(
            "from", ValueType.TIME, "from validfrom effectivedate start startdate | date day", required=True
        ),
        Field("rate", ValueType.TEXT, "rate exchangerate fxrate", required=True),
    ),
}
TRANSACTION_FIELDS = FIELDS[ImportKind.TRANSACTIONS]
