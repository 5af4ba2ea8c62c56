"""The words that exports use for a label, a status, and the direction in which money moved."""

import re
from collections.abc import Collection, Mapping
from enum import Enum

from swipewatch.domain.transaction import Label, Status
from swipewatch.ingest.files.headings import words

_YES, _NO = "1 1.0 yes y true t", "0 0.0 no n false f"
_NO_LABEL = ["pending", "unknown", "unlabeled", "unlabelled", "-", "?"]

# From here on, words are written as `headings.words` leaves them, without the spaces.
# A payment that was refunded or disputed had been approved first.
_APPROVED = (
    "approved approve accepted authorized authorised success successful succeeded completed complete settled "
    "posted cleared captured paid ok booked processed issued uncaptured refunded partiallyrefunded "
    "partialrefund disputed chargeback secondchargeback chargebackreversed refundedreversed "
    "abgeschlossen erfolgreich gebucht genehmigt gezahlt termine accepte approuve reussi completato "
    "completata approvato completado aprobado aprobada concluido aprovado aprovada voltooid"
)
_DECLINED = (
    "declined decline denied rejected refused failed failure blocked unsuccessful notapproved "
    "abgelehnt fehlgeschlagen refuse echoue rifiutato rifiutata rechazado rechazada denegado recusado "
    "recusada geweigerd mislukt"
)
_NEITHER = (
    "pending unknown processing inprogress onhold held incomplete unclaimed expired canceled cancelled void "
    "placed removed voided reversed reverted requirespaymentmethod requiresaction requiresconfirmation "
    "ausstehend storniert enattente annule insospeso annullato pendiente cancelado pendente"
)

_MONEY_OUT = (
    "debit debits debited debet dbit out outflow outgoing withdrawal withdrawals withdraw paidout moneyout "
    "cashout expense purchase sale charge soll belastung ausgang ausgabe af uit addebito addebiti uscita "
    "uscite dare cargo cargos debe debito gasto saida uttag vydaj расход списание 支出 出金"
)
_MONEY_IN = (
    "credit credits credited crdt in inflow incoming deposit deposits paidin moneyin cashin income refund "
    "refunded return chargeback secondchargeback haben gutschrift eingang einnahme erstattung bij "
    "remboursement accredito accrediti entrata entrate avere rimborso abono abonos haber credito ingreso "
    "reembolso entrada insattning prijem приход зачисление 收入 入金"
)
# These could abbreviate anything, so they count only in a column that holds nothing else.
_SHORT_OUT, _SHORT_IN = ("d", "dr", "db", "s", "+"), ("c", "cr", "h", "-")


class Flow(Enum):
    """The direction of money, as the holder of the card or account sees it."""

    OUT = "out"
    IN = "in"


_FLOWS = dict.fromkeys(_MONEY_OUT.split(), Flow.OUT) | dict.fromkeys(_MONEY_IN.split(), Flow.IN)
_SHORT_FLOWS = dict.fromkeys(_SHORT_OUT, Flow.OUT) | dict.fromkeys(_SHORT_IN, Flow.IN)


def labels(heading: str) -> Mapping[str, Label | None]:
    """Each word in lower case, and its meaning. What "yes" means depends on the heading."""
    fraud, legitimate = (_NO, _YES) if re.search("(?i)legit|genuine", heading) else (_YES, _NO)
    return {
        **dict.fromkeys(_NO_LABEL),
        **dict.fromkeys(f"{fraud} fraud fraudulent chargeback".split(), Label.FRAUD),
        **dict.fromkeys(
            [*f"{legitimate} legitimate legit genuine normal non-fraud".split(), "not fraud"],
            Label.LEGITIMATE,
        ),
    }


def statuses(values: Collection[str], heading: str, given: Mapping[str, Status]) -> dict[str, Status | None]:
    """The meanings of those `values` that are known. None stands for neither approved nor declined."""
    approved, declined = "", ""
    if re.search("(?i)declin|denied|reject|fail", heading):
        approved, declined = _NO, _YES
    elif re.search("(?i)approv|accept|authori[sz]ed|succe", heading):
        approved, declined = _YES, _NO
    known: dict[str, Status | None] = {
        **dict.fromkeys([*_NO_LABEL, *_NEITHER.split()]),
        **dict.fromkeys(f"{approved} {_APPROVED}".split(), Status.APPROVED),
        **dict.fromkeys(f"{declined} {_DECLINED}".split(), Status.DECLINED),
        **given,
    }
    found = {}
    for value in values:
        # The word may have a reason after it, as in "Declined - insufficient funds".
        keys = (value.lower(), _joined(value), _joined(re.split(r" - |[:(]", value)[0]))
        if key := next((key for key in keys if key in known), None):
            found[value] = known[key]
    return found


def flow_of(word: str) -> Flow | None:
    """The direction that a word or a short phrase names, such as "Debit", "Paid in" or "Haben"."""
    return _FLOWS.get(_joined(word)) or (Flow.OUT if word.lower().startswith("withdrawal ") else None)


def flows(values: Collection[str], money_in: Collection[str] = ()) -> dict[str, Flow]:
    """The directions of those values of one column that name one. `money_in` are the user's own words."""
    if any(value.lower() in money_in for value in values):
        return {
            value: Flow.IN if value.lower() in money_in else flow_of(value) or Flow.OUT for value in values
        }
    named = {value: flow for value in values if (flow := flow_of(value))}
    short = {value: flow for value in values if (flow := _SHORT_FLOWS.get(value.lower().rstrip(".")))}
    return named | short if len(named) + len(short) == len(values) else named


def _joined(text: str) -> str:
    return words(text).replace(" ", "")
