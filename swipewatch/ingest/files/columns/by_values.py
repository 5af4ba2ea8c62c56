"""Judges the columns that their headings did not explain, by the values in the first rows.

One that holds currencies, time zones, directions, statuses or dispute dates would change what the rows
mean. So it is used, or the import stops and asks, or an assumption says why it is only an attribute.
"""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta

import polars as pl

from swipewatch.domain.card_numbers import likeliest_card
from swipewatch.domain.currencies import currency_code
from swipewatch.domain.imports import REJECTION_COLUMNS
from swipewatch.ingest.files.columns.by_heading import holds_numbers
from swipewatch.ingest.files.columns.column_map import DirectionColumn, present
from swipewatch.ingest.files.columns.matching import Matching
from swipewatch.ingest.files.doubts import Assumption, Doubt, listed, map_to
from swipewatch.ingest.files.headings import (
    AMOUNT_WORD,
    CURRENCY_WORD,
    heading_key,
    mentions,
    says_utc,
    unit_in,
    words,
)
from swipewatch.ingest.files.values import amounts, times, vocabulary, zones

_JUDGED_ROWS = 200
_MOST_WORDS = 40  # A column with more different values is no list of statuses or directions.
_NEARLY_ALL = 0.9
_API_NAMES = {"id", "occurredAt", "amount"}

_OTHER_CURRENCY = (
    r"orig|foreign|fremd|local|convert|exchange|settle|fee|home|base|account|card|country|etrang"
)
_MONEY_HEADING = rf"{AMOUNT_WORD}|gross|\bnet|fee|total|price|tax|balance|payable|debit|credit|value"
_STATUS_HEADING = r"status|state|result|outcome|response|etat|statut|stato|estado"
_OTHER_STATUS = (
    r"cv[cv]|avs|3 ?ds|secure|kyc|verif|check|dispute|chargeback|refund|payout|address|adresse|ship|deliver|"
    r"\bpin\b|fulfil|expense|review|trace|account|card state|card status|customer|counterparty|login|otp"
)
_DIRECTION_HEADING = (
    r"^(?:tx)?(?:direction|richtung|sens|sign|dc|cd|drcr|crdr|dbcr|cdtdbtind|afbij|sh|inout|balanceimpact|"
    r"(?:debit|credit|soll)(?:or)?(?:credit|debit|haben))(?:indicator|ind|flag|code|type|kennzeichen)?$"
)
_DISPUTE_HEADING = r"dispute|charge ?back|\bcbk?\b|litige|contesta|contracargo|ruckbuchung|reklamation"
# What else happens to a transaction, or to its dispute, on a later date.
_LATER_EVENT = (
    r"refund|return|payout|auszahl|deposit|transfer|virement|settle|post|clear|book|valu|valeur|complet|finish|"
    r"clos|clotur|chiusura|\bdue\b|deadline|evidence|resol|expir|ship|deliver|updat|modif|cancel|availab|paid|"
    r"next|\bend\b|review|approv|submit|invoice"
)


def match_currency(matching: Matching) -> None:
    """A file may have several amounts, each with its currency. The headings tell which belong together."""
    if "currency" in matching.decided:
        return
    field, amount = matching.fields["currency"], matching.by_field["amount"].columns[0]
    unused = matching.unused()
    named = [cells.name for cells in unused if field.rank(cells.name) is not None]
    # A heading that mentions a currency may be over their names, as in "Euro".
    found = [
        cells.name
        for cells in unused
        if _holds_currencies(cells)
        or (
            mentions(cells.name, rf"(?:{CURRENCY_WORD})(?: code)?$")
            and present(cells).count()
            and not cells.str.contains("[0-9]").any()
        )
    ]
    # Whatever such a column holds is meant as the currency, so a word that is no code rejects its row.
    own = [
        cells.name
        for cells in unused
        if mentions(cells.name, CURRENCY_WORD)
        and _belongs_to(cells.name, amount)
        and (cells.name in found or not cells.str.contains("[0-9]").any())
        and (cells.count() or not named)
    ]
    other_amounts = [
        cells.name for cells in unused if mentions(cells.name, _MONEY_HEADING) and holds_numbers(cells)
    ]
    unclaimed = [
        column
        for column in found
        if not amounts.as_unit(unit_in(amount))
        and not any(_belongs_to(column, other) for other in other_amounts if other != column)
    ]
    candidates = own or named or unclaimed
    differ = any((matching.sample[candidates[0]] != matching.sample[other]).any() for other in candidates[1:])
    unsure = not (own or named) and any(
        mentions(column, _OTHER_CURRENCY) or not _holds_currencies(matching.sample[column], _NEARLY_ALL)
        for column in candidates
    )
    if differ or unsure:
        matching.doubts.append(
            Doubt(
                f'There are currencies in {listed(candidates)}. Is the amount, "{amount}", in those?',
                [*(map_to("currency", column) for column in candidates), map_to("currency", "", "if not")],
            )
        )
        return
    if candidates:
        matching.use("currency", candidates[0])
    if others := [column for column in found if column not in candidates[:1]]:
        _leave(matching, "currency", others, "currencies of other amounts")


def match(matching: Matching, *, known_export: bool) -> list[DirectionColumn]:
    """Returns the columns that may hold directions, which are judged again on the whole file."""
    _match_status(matching)
    _match_disputes(matching, ask=not known_export)
    if not known_export:
        _match_zone(matching)
        _match_balance(matching)
        _point_out_cards(matching)
    if "last4" in matching.by_field:
        matching.assumptions.append(
            Assumption(
                f'Cards are known only by their last digits, in "{matching.by_field["last4"]}", so two cards '
                "that end alike count as one.",
                [map_to("card", "", "to store no cards")],
            )
        )
    return [] if "direction" in matching.decided else _directions(matching)


def _leave(matching: Matching, field: str, columns: Sequence[str], what: str) -> None:
    statement = f"The values in {listed(columns)} are taken for {what}, and kept as attributes."
    matching.assumptions.append(Assumption(statement, [map_to(field, columns[0], "to use them")]))


def _distinct(cells: pl.Series) -> list[str]:
    """The column's different values, but for a repeated header. Empty if there are too many to be codes."""
    values = present(cells).drop_nulls().unique(maintain_order=True)
    return [value for value in values if value != cells.name] if len(values) <= _JUDGED_ROWS else []


def _nearly_all(cells: pl.Series, fits: Callable[[str], object], share: float = _NEARLY_ALL) -> bool:
    values = _distinct(cells)
    fitting = [value for value in values if fits(value)]
    return bool(fitting) and int(cells.is_in(fitting).sum()) >= share * int(cells.is_in(values).sum())


def _holds_currencies(cells: pl.Series, share: float = 0.5) -> bool:
    """Any three digits could be a currency's number, so numbers count only under a heading that says so."""
    named = mentions(cells.name, CURRENCY_WORD) and not mentions(cells.name, AMOUNT_WORD)
    pattern = "[A-Za-z]{3}|[0-9]{2,3}" if named else "[A-Z]{3}|[a-z]{3}"

    def is_currency(value: str) -> object:
        return value in amounts.SYMBOLS or (re.fullmatch(pattern, value) and currency_code(value))

    return _nearly_all(cells, is_currency, share)


def _belongs_to(currency: str, amount: str) -> bool:
    """As "Billing currency" does to "Billing amount", and "Fee currency" to "Fee"."""
    qualifiers = set(
        re.sub(rf"{CURRENCY_WORD}|\b(?:code|iso|de|della|der|of)\b", " ", words(currency)).split()
    )
    return bool(qualifiers) and qualifiers <= set(re.sub(AMOUNT_WORD, " ", words(amount)).split())


def _match_status(matching: Matching) -> None:
    def meanings(cells: pl.Series) -> dict[str, object]:
        # The heading is left out, so that no column of yes and no passes for statuses. OK is also Oklahoma.
        found = vocabulary.statuses(_distinct(cells)[:_MOST_WORDS], "", matching.options.statuses)
        return dict(found) if any(status and word != "OK" for word, status in found.items()) else {}

    def holds_statuses(cells: pl.Series) -> bool:
        known = meanings(cells)
        return bool(known) and (
            mentions(cells.name, _STATUS_HEADING) or _nearly_all(cells, known.__contains__)
        )

    found = [cells.name for cells in matching.unused() if holds_statuses(cells)]
    ours = [column for column in found if not mentions(column, _OTHER_STATUS)]
    if "status" not in matching.decided and len(ours) > 1:
        matching.doubts.append(
            Doubt(
                f"There are statuses in {listed(ours)}. Which says whether the transaction was approved?",
                [*(map_to("status", column) for column in ours), map_to("status", "", "for none")],
            )
        )
    elif "status" not in matching.decided and ours:
        matching.use("status", found.pop(found.index(ours[0])))
    if mapped := matching.by_field.get("status"):
        cells = matching.text("status")
        known = vocabulary.statuses(cells.drop_nulls().unique(), str(mapped), matching.options.statuses)
        if 2 * cells.is_in(list(known)).sum() < cells.count():
            matching.also_attributes.update(mapped.columns)
    elif "status" not in matching.decided:
        field = matching.fields["status"]
        for cells in matching.unused():
            if field.rank(cells.name) is not None:
                _leave(matching, "status", [cells.name], "something other than approvals and declines")
    if found and "status" not in matching.options.columns:
        _leave(matching, "status", found, "the statuses of something else")


def _point_out_cards(matching: Matching) -> None:
    """Such a column is not used unasked, since it may hold the card that was paid."""
    if "card" in matching.decided:
        return

    def is_card(value: str) -> object:
        return re.fullmatch(r"[0-9 -]{13,23}", value) and likeliest_card(value)

    if found := [cells.name for cells in matching.unused() if _nearly_all(cells.head(_JUDGED_ROWS), is_card)]:
        statement = (
            f"The rows have no card. The card numbers in {listed(found)} are kept as masked attributes."
        )
        choices = [map_to("card", column, "if it is the card that paid") for column in found]
        matching.assumptions.append(Assumption(statement, choices))


def _match_zone(matching: Matching) -> None:
    """A zone under another heading may be the customer's, and say nothing about how the times are written."""

    def is_zone(value: str) -> object:
        return re.fullmatch(
            r"[A-Z]{2,4}T|UTC|(?:UTC|GMT) ?[+-].*|[+-]\d\d:\d\d|\w+/[\w/-]+|.* Time \(.*", value
        ) and (zones.meanings(value))

    if "timeZone" in matching.decided:
        return
    found = [cells.name for cells in matching.unused() if _nearly_all(cells, is_zone)]
    time = matching.by_field["occurredAt"]
    if found and (says_utc(time.columns[0]) or times.are_absolute(matching.text("occurredAt"))):
        _leave(matching, "timeZone", found, "other time zones than that of the times")
    elif found:
        matching.doubts.append(
            Doubt(
                f'There are time zones in {listed(found)}. Are the times in "{time}" written in those?',
                [*(map_to("timeZone", column) for column in found), map_to("timeZone", "", "if not")],
            )
        )


def _match_disputes(matching: Matching, *, ask: bool) -> None:
    """Disputes are few and come days later, so a column of such dates may hold them under any heading."""
    if "disputedAt" in matching.decided:
        return
    occurred = matching.text("occurredAt")
    named, unnamed = [], []
    for cells in matching.unused():
        filled = present(cells).is_not_null()
        if mentions(cells.name, _LATER_EVENT) or not (
            dates := times.as_dates(cells.filter(filled).head(_JUDGED_ROWS))
        ):
            continue
        if mentions(cells.name, _DISPUTE_HEADING):
            named.append(cells.name)
        elif (
            ask
            and 3 * filled.sum() <= 2 * len(cells)
            and any(
                (later - earlier >= timedelta(days=1)).all()
                for later in dates
                for earlier in times.as_dates(occurred.filter(filled).head(_JUDGED_ROWS))
            )
        ):
            unnamed.append(cells.name)
    if len(named) == 1:
        matching.use("disputedAt", named[0])
    elif found := named or unnamed:
        matching.doubts.append(
            Doubt(
                f"Some rows have a later date in {listed(found)}. Is that when they were disputed?",
                [
                    *(map_to("disputedAt", column, "to label them FRAUD") for column in found),
                    map_to("disputedAt", "", "if not"),
                ],
            )
        )


def _first_amounts(matching: Matching) -> pl.Series:
    return amounts.approximate(matching.text("amount").head(_JUDGED_ROWS)).abs()


def _changes(sizes: pl.Series, balances: pl.Series) -> pl.Series:
    """What each row adds to the balance, where that is the row's amount. The newest row is first or last."""
    changes = (balances - balances.shift(step) for step in (1, -1))
    explained = (
        change.set(~((change.abs() - sizes).abs() < 0.005).fill_null(False), None) for change in changes
    )
    return max((change.set((sizes == 0).fill_null(True), None) for change in explained), key=pl.Series.count)


def _match_balance(matching: Matching) -> None:
    """A running balance changes from each row to the next by that row's amount."""
    if "balance" in matching.decided:
        return
    sizes = _first_amounts(matching)
    for cells in matching.unused():
        balances = amounts.approximate(cells.head(_JUDGED_ROWS))
        explained = 2 * _changes(sizes, balances).count() >= max(balances.count(), 2)
        if explained and 2 * (balances.abs() == sizes).sum() <= balances.count():
            matching.use("balance", cells.name)
            break


def _directions(matching: Matching) -> list[DirectionColumn]:
    if matching.by_field["amount"].operator == "-":
        return []
    rises = None
    if "balance" in matching.by_field:
        balances = amounts.approximate(matching.text("balance").head(_JUDGED_ROWS))
        rises = _changes(_first_amounts(matching), balances) > 0
    kinds = matching.by_field["type"].columns if "type" in matching.by_field else ()
    if matching.fields.keys() >= set(matching.sample.columns) - set(REJECTION_COLUMNS) >= _API_NAMES:
        kinds = ()  # The file is written for the API, which gives no meaning to a type.
    found = []
    for cells in [*matching.sample.select(pl.selectors.by_name(kinds)), *matching.unused()]:
        values = _distinct(cells)
        certain = bool(re.match(_DIRECTION_HEADING, heading_key(cells.name))) or (
            rises is not None and len(values) == 2 and _predicts(cells, rises)
        )
        flows = vocabulary.flows(values, matching.options.money_in)
        if certain or cells.name in kinds or _nearly_all(cells, flows.__contains__):
            found.append(DirectionColumn(cells.name, certain))
    return found


def _predicts(cells: pl.Series, rises: pl.Series) -> bool:
    """Whether the balance always rises with one of a column's two values, and falls with the other."""
    pairs = pl.DataFrame({"word": cells.head(len(rises)), "rises": rises}).drop_nulls()
    return len(pairs) > 2 and pairs.n_unique() == pairs["word"].n_unique() == pairs["rises"].n_unique() == 2
