"""What analysts ask while the load test's transactions arrive."""

import random

from loadtest.questions import BACKTEST, BY_ID, FIRST_PAGE, METRICS, ROW, last, on_activity
from loadtest.samples import Json, stored_rows
from loadtest.stores import Store
from loadtest.wrk import bodies

_TOP = f"nodes {{ key {METRICS} }}"


def dashboard_mix(store: Store, seed: int) -> list[bytes]:
    """Ten panels, equally often. Every range is open or ends now, so under ingest the cache seldom helps."""
    rows = stored_rows(store, seed, 500)

    def since(days: int, **terms: object) -> Json:
        return {"where": {"from": last(days, store.year)["from"], **terms}}

    panels = [
        bodies(
            on_activity(f"{METRICS} series(every: MINUTE) {{ start {METRICS} }}"), [{"where": {"last": "1h"}}]
        ),
        bodies(on_activity(f"{METRICS} series(every: DAY) {{ start {METRICS} }}"), [since(30)]),
        bodies(on_activity(f"groups(by: [MERCHANT], first: 10) {{ {_TOP} }}"), [since(1)]),
        bodies(on_activity(f"groups(by: [BIN]) {{ {_TOP} }}"), [since(7)]),
        bodies(on_activity(f"groups(by: [CATEGORY]) {{ {_TOP} }}"), [since(30)]),
        bodies(f"{{ alerts(state: OPEN, first: 20) {{ nodes {{ id transaction {{ {ROW} }} }} }} }}", [{}]),
        bodies(BY_ID, [{"id": row["id"]} for row in rows]),
        bodies(FIRST_PAGE, [{"where": {"card": [row["card"]]}} for row in rows]),
        bodies(FIRST_PAGE, [{"where": {"text": row["merchant"].split()[0]}} for row in rows]),
        bodies(
            on_activity(f"series(every: DAY) {{ start {METRICS} }}"),
            [since(30, merchant=[row["merchant"]]) for row in rows],
        ),
    ]
    chance = random.Random(seed)
    return [chance.choice(panel) for _ in rows for panel in panels]


def heavy_report(store: Store) -> list[bytes]:
    """No rollup holds distinct cards, so this reads a quarter's rows."""
    document = on_activity("groups(by: [LOCATION]) { nodes { key metrics { count cardCount } } }")
    return bodies(document, [{"where": {"from": last(90, store.year)["from"]}}])


def backtests(store: Store, conditions: list[str]) -> list[bytes]:
    """Each live rule in turn, over the history's last 30 days."""
    where = last(30, store.year)
    return bodies(BACKTEST, [{"condition": condition, "where": where} for condition in conditions])
