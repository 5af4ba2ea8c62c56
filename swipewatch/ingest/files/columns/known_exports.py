"""Exports of banks and processors that their headings and values alone don't explain.

Each is recognised by a few of its headings, and says only what the general rules would miss. A heading is
written as "A|B" where it has several names, and `--map` overrides any of this.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from swipewatch.domain.transaction import API_NAMES, LATE_FIELDS
from swipewatch.ingest.files.columns.column_map import Formula
from swipewatch.ingest.files.headings import heading_key
from swipewatch.ingest.files.values.times import DAY_FIRST, MONTH_FIRST
from swipewatch.ingest.validate import LATER_CONTENT

Computed = tuple[Formula, Sequence[str]]  # A formula, and the headings of its arguments.


@dataclass(frozen=True, slots=True)
class KnownExport:
    name: str
    signature: Sequence[str]
    # By field, as in --map. An entry is passed over if the file lacks its columns.
    columns: Mapping[str, str | Computed] = field(default_factory=dict)
    date_format: str | None = None
    skip: Computed | None = None
    # A pattern for the headings of columns that change after the payment. As attributes, they would give
    # backtests hindsight, and make a later export of the same payment a conflict.
    changing: str | None = None
    # For a signature of common words: the only other headings that the export may have.
    only_with: Sequence[str] | None = None

    def fits(self, columns: Sequence[str]) -> bool:
        if not all(find(heading, columns) for heading in self.signature):
            return False
        return self.only_with is None or all(
            find(name, [*self.signature, *self.only_with]) for name in columns
        )


def recognise_export(columns: Sequence[str]) -> KnownExport | None:
    return next((each for each in _EXPORTS if each.fits(columns)), None)


def find(heading: str, columns: Sequence[str]) -> str | None:
    """The column that has this heading, or one of those between its bars."""
    names = map(heading_key, heading.split("|"))
    return next((column for name in names for column in columns if heading_key(column) == name), None)


def _is(cells: pl.Expr, pattern: str) -> pl.Expr:
    return cells.str.contains(f"(?i)^(?:{pattern})$").fill_null(False)


def _where(pattern: str) -> Formula:
    """Gives its second column, in the rows whose first column matches."""
    return lambda kind, value: pl.when(_is(kind, pattern)).then(value)


def _joined(*parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(parts, separator=" ", ignore_nulls=True)


def _stripe_charge(kind: pl.Expr, *texts: pl.Expr) -> pl.Expr:
    """A dispute names its charge in a column of its own, as its source, or only in its description."""
    disputed = _is(kind, "dispute") | (_is(kind, "adjustment") & _is(texts[-1], "chargeback withdrawal.*"))
    return pl.when(disputed).then(_joined(*texts).str.extract(r"\b((?:ch|py)_\w+)"))


def _adyen_id(kind: pl.Expr, payment: pl.Expr, modification: pl.Expr) -> pl.Expr:
    """A payment's captures, refunds and chargebacks share its reference, which begins only its own id."""
    prefix = pl.when(~_is(kind, f"{_ADYEN_PAYMENT}|Refused")).then(kind)
    return pl.when(payment.is_not_null()).then(_joined(prefix, payment, modification))


def _square_id(id: pl.Expr, event: pl.Expr, time: pl.Expr) -> pl.Expr:
    """A refund may carry the id of its payment."""
    return pl.when(_is(event, "Refund")).then(id + " refund " + time.str.strip_prefix("0")).otherwise(id)


def _wise_party(direction: pl.Expr, source: pl.Expr, target: pl.Expr) -> pl.Expr:
    return pl.when(_is(direction, "IN")).then(source).otherwise(target)


def _venmo_party(kind: pl.Expr, amount: pl.Expr, sender: pl.Expr, recipient: pl.Expr) -> pl.Expr:
    """The sender of a charge is the one who asks for the money, and so receives it."""
    return pl.when(_is(amount, r"[-(].*") != _is(kind, "Charge")).then(recipient).otherwise(sender)


def _venmo_card(funding: pl.Expr) -> pl.Expr:
    return pl.when(_is(funding, r".*(?:visa|master|amex|express|discover|card).*\*[0-9]{4}")).then(funding)


_ADYEN_PAYMENT, _ADYEN_CHARGEBACK = "Authorised|Settled(?:Externally.*|Bulk)?", "Chargeback(?:Externally.*)?"
_PAYPAL_NAME = "Name|Nom|Nome|Nombre|Naam"
_WISE_SOURCE, _WISE_TARGET = "Source name|Quellenname", "Target name|Name des Empfängers"
# In a file that Swipewatch wrote, these were never attributes.
_LATER = [API_NAMES[name] for name in LATER_CONTENT]
_OWN_COLUMNS = {
    "direction": "",
    **{name: name for name in (*_LATER, *map(API_NAMES.__getitem__, LATE_FIELDS))},
}

_EXPORTS = (
    KnownExport("Swipewatch's own export", ["occurredAt", "cardDisplay", "outcome"], _OWN_COLUMNS),
    KnownExport("Swipewatch's own fields", ["occurredAt", "labelledAt", "attributes", *_LATER], _OWN_COLUMNS),
    KnownExport(
        "Stripe's payments",
        ["Amount", "Amount Refunded|Converted Amount", "Captured|Card Fingerprint|Card ID|Seller Message"],
        # A payment that was never attempted has no charge, and so no id.
        {"id": "id|PaymentIntent ID", "direction": ""},
        changing=r"refunded|^transfer$",
    ),
    KnownExport(
        "Stripe's balance report",
        ["balance_transaction_id", "reporting_category", "gross"],
        {
            "id": "balance_transaction_id",
            "direction": "",
            "chargebackOf": (
                _stripe_charge,
                ["reporting_category", "charge_id|source_id|description", "description"],
            ),
            "paymentReference": (_where("charge"), ["reporting_category", "charge_id|source_id"]),
        },
    ),
    KnownExport(
        "Stripe's balance history",
        ["id", "Type", "Source", "Net", "Available On (UTC)|Available On"],
        {
            "direction": "",
            "chargebackOf": (_stripe_charge, ["Type", "Source", "Description"]),
            "paymentReference": (_where("charge|payment"), ["Type", "Source"]),
        },
        changing="^transfer(?: date.*)?$",
    ),
    KnownExport(
        "PayPal's activity",
        [
            "Time Zone|Fuseau horaire|Fuso orario|Zeitzone|Zona horaria|Tijdzone",
            _PAYPAL_NAME,
            "Gross|Balance|Solde|Saldo|Guthaben|Net|Netto|Neto",
        ],
        {
            "merchant": _PAYPAL_NAME,
            "type": "Type|Typ|Tipo",
            "country": "",  # Its column has the country of the shipping address.
            "direction": "",
            "chargebackOf": (_where("Chargeback"), ["Type|Description", "Reference Txn ID"]),
            "paymentReference": "Transaction ID",
        },
        # The items of a basket repeat the id and the amount of its payment.
        skip=(lambda kind: _is(kind, "Shopping Cart Item"), ["Type"]),
    ),
    KnownExport(
        "Adyen's settlement details",
        ["Psp Reference", "Gross Debit (GC)", "Gross Credit (GC)"],
        {
            "id": (_adyen_id, ["Type", "Psp Reference", "Modification Reference"]),
            "occurredAt": "Creation Date",
            # What is credited to the merchant is money out of the card.
            "amount": "Gross Credit (GC)-Gross Debit (GC)",
            "merchant": "Merchant Account",
            "account": "Shopper Reference",
            "type": "Type",
            "chargebackOf": (_where(_ADYEN_CHARGEBACK), ["Type", "Psp Reference"]),
            "paymentReference": (_where(_ADYEN_PAYMENT), ["Type", "Psp Reference"]),
        },
        # Fees and payouts have a net amount only.
        skip=(
            lambda debit, credit, kind: debit.is_null() & credit.is_null() & ~_is(kind, _ADYEN_PAYMENT),
            ["Gross Debit (GC)", "Gross Credit (GC)", "Type"],
        ),
    ),
    KnownExport(
        "Adyen's payment accounting",
        ["Psp Reference", "Record Type", "Main Amount"],
        {
            "id": (
                _adyen_id,
                ["Record Type", "Psp Reference", "Modification Psp Reference|Modification Reference"],
            ),
            "amount": "Main Amount",
            "merchant": "Merchant Account",
            "account": "Shopper Reference",
            "type": "Record Type",
            "status": "Record Type",
            "direction": "Record Type",
            "chargebackOf": (_where(_ADYEN_CHARGEBACK), ["Record Type", "Psp Reference"]),
            "paymentReference": (_where("Authorised"), ["Record Type", "Psp Reference"]),
        },
        # A payment has a row for each step from received to settled, and counts once, when it is decided.
        skip=(
            lambda kind: ~_is(kind, "Authorised|Refused|(?:Refunded|(?:Second)?Chargeback)(?:Reversed)?"),
            ["Record Type"],
        ),
    ),
    KnownExport(
        "Adyen's received payments",
        ["Psp Reference", "Merchant Account", "Creation Date", "Amount"],
        {"id": "Psp Reference", "merchant": "Merchant Account", "account": "Shopper Reference"},
    ),
    KnownExport(
        "Square's transactions",
        ["Gross Sales", "Total Collected"],
        {
            "id": (_square_id, ["Transaction ID", "Event Type", "Time"]),
            "amount": "Total Collected",
            "merchant": "Location",
            "type": "Event Type",
            "direction": "",
        },
        changing="^deposit |^partial refunds$",
    ),
    KnownExport(
        "Revolut's business statement",
        ["Date started (UTC)", "Orig amount", "Payment currency"],
        {"merchant": "Description", "direction": ""},
    ),
    KnownExport("Revolut's statement", ["Started Date", "Completed Date", "State"], {"direction": ""}),
    KnownExport(
        "Wise's statement",
        ["TransferWise ID", "Running Balance"],
        {"merchant": "Merchant|Payee Name|Payer Name|Description", "direction": ""},
        date_format=DAY_FIRST,
    ),
    KnownExport(
        "Wise's transaction history",
        ["Direction|Richtung", _WISE_SOURCE, _WISE_TARGET],
        {
            # A purchase that is paid from two balances has a row for each, under one id.
            "id": (_joined, ["ID", "Source currency|Ausgangswährung"]),
            "amount": "Source amount (after fees)|Ausgangsbetrag (nach Gebühren)",
            "currency": "Source currency|Ausgangswährung",
            "merchant": (_wise_party, ["Direction|Richtung", _WISE_SOURCE, _WISE_TARGET]),
            "direction": "Direction|Richtung",
        },
        changing="^finished on$|^abgeschlossen am$",
    ),
    KnownExport(
        "Venmo's statement",
        ["Amount (total)", "Funding Source", "Destination"],
        {
            "merchant": (_venmo_party, ["Type", "Amount (total)", "From", "To"]),
            "card": (_venmo_card, ["Funding Source"]),
            "direction": "",
        },
        # The balances, the fees of the period and a legal notice have rows of their own.
        skip=(lambda *cells: pl.coalesce(cells).is_null(), ["ID", "Datetime", "Amount (total)"]),
    ),
    KnownExport(
        "Chase's card activity",
        ["Transaction Date", "Post Date", "Description", "Category", "Type", "Amount", "Memo"],
        date_format=MONTH_FIRST,
    ),
    KnownExport(
        "Chase's account activity",
        ["Details", "Posting Date", "Check or Slip #"],
        {"direction": ""},
        date_format=MONTH_FIRST,
    ),
    *(
        KnownExport(
            "American Express's activity",
            ["Date", "Amount", *signature],
            # "Account #" holds the last digits of the card.
            {"card": "Account #", "account": "Account #"},
            date_format=date_format,
        )
        for signature, date_format in (
            (["Appears On Your Statement As", "Zip Code"], MONTH_FIRST),
            (["Appears On Your Statement As", "Postcode"], DAY_FIRST),
            (["Card Member", "Account #"], None),
        )
    ),
    KnownExport(
        "Citi's card activity",
        ["Status", "Date", "Description", "Debit", "Credit"],
        date_format=MONTH_FIRST,
        only_with=["Member Name"],
    ),
    KnownExport(
        "Capital One's account activity",
        ["Account Number", "Transaction Date", "Transaction Amount", "Transaction Type", "Balance"],
        date_format=MONTH_FIRST,
        only_with=["Transaction Description"],
    ),
    KnownExport(
        "Capital One's card activity",
        ["Transaction Date", "Posted Date", "Card No.", "Debit", "Credit"],
        date_format=MONTH_FIRST,
    ),
)
