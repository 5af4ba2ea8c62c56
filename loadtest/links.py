"""How long it takes to find linked cards: `python -m loadtest.links`.

Each search is one HTTP request that misses the cache, from a different card or account. It selects the cards,
their fraud and what joins them. The first hop of a few is then checked against plain SQL.
"""

from random import Random
from statistics import median, quantiles
from typing import Any

import cyclopts

from loadtest.report import print_table, progress
from loadtest.servers import WrongAnswer, serve
from loadtest.stopwatch import Stopwatch
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, with_its_copy
from swipewatch.domain.links import USUAL_MAX_HOLDERS

LINKED = """query ($id: ID!, $hops: Int!) { start: %s(id: $id) {
    linked(hops: $hops) { card { id display } hops fraudCount shared { via value holderCount } } } }"""

_WITH_FRAUD = "SELECT DISTINCT card FROM transactions WHERE label = 'FRAUD' AND device IS NOT NULL"
_ANY = "SELECT card, account FROM transactions TABLESAMPLE SYSTEM (1) REPEATABLE (0) WHERE card IS NOT NULL"
_NEIGHBOURS = """
    WITH own AS (SELECT * FROM transactions WHERE hashtext(card) = hashtext(%s) AND card = %s),
    uses AS (
        SELECT DISTINCT card, via, value FROM transactions,
            LATERAL (VALUES (1, account), (2, device), (3, ip), (4, email)) AS used (via, value)
        WHERE (account IN (SELECT account FROM own) OR device IN (SELECT device FROM own)
            OR ip IN (SELECT ip FROM own) OR email IN (SELECT email FROM own))
        AND (via, value) IN (
            SELECT via, value FROM own,
                LATERAL (VALUES (1, account), (2, device), (3, ip), (4, email)) AS used (via, value)
        )
    )
    SELECT DISTINCT card
    FROM (SELECT card, count(*) OVER (PARTITION BY via, value) AS holders FROM uses) AS counted
    WHERE holders <= %s AND card <> %s
"""


def main(*, choice: Choice = DEFAULT_CHOICE, searches: int = 40, checked: int = 2, seed: int = 0) -> None:
    """`searches` are timed for each row of the table, and `checked` of the defrauded cards are checked."""
    with open_store(choice) as store, serve(store) as server:
        random, sampled = Random(seed), store.sql(_ANY)
        if not (defrauded := sorted(card for (card,) in store.sql(_WITH_FRAUD))):
            raise WrongAnswer("this store has no devices: delete its folder, to have it built again")
        starts = {
            "any card": ("card", sorted({card for card, _ in sampled})),
            "a defrauded card": ("card", defrauded),
            "any account": ("account", sorted({account for _, account in sampled})),
        }
        with_its_copy(store)
        stopwatch, table = Stopwatch(server), []
        stopwatch.miss(LINKED % "card", {"id": defrauded[0], "hops": 3})  # Reads the copy into memory.
        for name, (kind, ids) in starts.items():
            for hops in 1, 2, 3:
                with progress(f"From {name}, {hops} hops"):
                    variables = ({"id": id, "hops": hops} for id in random.sample(ids, searches))
                    timed = [stopwatch.miss(LINKED % kind, each) for each in variables]
                times = [each.milliseconds for each in timed]
                sizes = [len(each.data["start"]["linked"]) for each in timed]
                spread = median(times), quantiles(times, n=20, method="inclusive")[-1], max(times)
                table.append([name, hops, *spread, round(median(sizes)), max(sizes)])
        with progress("Checking against plain SQL"):
            for card in random.sample(defrauded, checked):
                _check(store, card, server.ask(LINKED % "card", {"id": card, "hops": 1})["start"]["linked"])
        stopwatch.close()
        print(store.describe())
    print_table(["from", "hops", "median ms", "p95 ms", "worst ms", "median found", "most found"], table)


def _check(store: Store, card: str, linked: list[Any]) -> None:
    expected = {other for (other,) in store.sql(_NEIGHBOURS, card, card, USUAL_MAX_HOLDERS, card)}
    found = {each["card"]["id"] for each in linked}
    if not found <= expected or len(found) != min(len(expected), 100):
        raise WrongAnswer(f"the cards that are linked to {card} are not those that SQL finds")


if __name__ == "__main__":
    cyclopts.run(main)
