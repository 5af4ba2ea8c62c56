"""The numbers and tests that a suggested rule is made from, as text in the rule language.

They are a grid: the same window functions and spans for every key that the transactions have.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from swipewatch.domain.transaction import TRACES, Transaction

_SPENDERS = ("card", "account")
_KEYS = (*_SPENDERS, *TRACES, "merchant", "bin")
# What a spender may be meeting for the first time.
_NOVELTIES = ("merchant", "country", "device", "ip")
# A rule may quote a value of these. None of them is a person's own.
_TEXTS = ("merchant", "category", "type", "country", "network", "currency", "three_d_secure")
_VALUES_OF_A_TEXT = 6
_LEAST_SHARE = 0.02  # A field or a value that fewer of the examples have is not worth its cost.
_DAY_SECONDS = 86_400


def vocabulary(examples: Sequence[Transaction], *, one_event: bool) -> list[str]:
    """Only what could describe these examples of the target is included.

    The hour of one event, or the fraud that happened to be known near it, says nothing of others like it.
    """
    fields = (*_KEYS, *_NOVELTIES, "status", "latitude")
    least = _LEAST_SHARE * len(examples)
    present = {name for name in fields if sum(getattr(t, name) is not None for t in examples) >= least}
    size = _size(examples)
    texts = [size, *([] if one_event else ["hour"]), *_common_values(examples, least)]
    for key in filter(present.__contains__, _KEYS):
        texts += [*_pace(key, "status" in present), *([] if one_event else _known_fraud(key))]
        if key in _SPENDERS:
            texts += _habits(key, size, present)
        if key in ("account", *TRACES) and "card" in present:
            texts.append(f'distinct(card, by={key}, over="24h")')
    return texts


def _size(examples: Sequence[Transaction]) -> str:
    """How much a transaction is for: in the store's currency, if any of these was converted."""
    is_converted = any(t.billing_amount not in (None, t.amount) for t in examples)
    amount = "billing_amount" if is_converted else "amount"
    # A bank's statement gives spending a minus sign.
    return amount if 2 * sum(t.amount >= 0 for t in examples) >= len(examples) else f"abs({amount})"


def _pace(key: str, has_status: bool) -> Iterator[str]:
    for over in ("10m", "1h", "24h"):
        yield f'count(by={key}, over="{over}")'
    if has_status:
        yield f'count(by={key}, over="1h", where=status == "DECLINED", prior=True)'


def _known_fraud(key: str) -> Iterator[str]:
    """Labels come late, so each of the earlier weeks is measured by itself too."""
    spans = [f'over="{days}d"' for days in (7, 14, 30)]
    spans += [f'over="7d", offset="{days}d"' for days in (7, 14, 21, 28)]
    for span in spans:
        yield f"fraud_count(by={key}, {span})"
    for span in ('over="30d"', 'over="7d", offset="7d"'):
        yield f"fraud_rate(by={key}, {span})"
    yield f'seconds_since_fraud(by={key}, over="30d") / {_DAY_SECONDS}'
    yield f'seconds_since_clean(by={key}, over="30d", offset="7d") / {_DAY_SECONDS}'


def _habits(key: str, size: str, present: set[str]) -> Iterator[str]:
    earlier = f'by={key}, over="30d", prior=True'
    yield from (f"{size} / {function}({size}, {earlier})" for function in ("mean", "max"))
    yield from (f'sum({size}, by={key}, over="{over}")' for over in ("1h", "24h"))
    for other in filter(present.__contains__, _NOVELTIES):
        yield f'count(by=[{key}, {other}], over="30d", prior=True)'
    if "merchant" in present:
        yield f'distinct(merchant, by={key}, over="1h")'
    if "latitude" in present:
        yield f"travel_kmh(by={key})"


def _common_values(examples: Sequence[Transaction], least: float) -> Iterator[str]:
    for name in _TEXTS:
        counts = Counter(value for t in examples if (value := getattr(t, name)))
        for value, count in counts.most_common(_VALUES_OF_A_TEXT):
            if count >= least:
                yield f"{name} == {json.dumps(value, ensure_ascii=False)}"
