"""The rules that decide transactions while a benchmark runs."""

import random
from dataclasses import dataclass
from pathlib import Path

from loadtest.servers import Server, WrongAnswer
from loadtest.stores import Store

_WATCHED_MERCHANTS = 100
_SAVE_LIST = 'mutation ($items: [String!]!) { saveList(name: "watch", items: $items) { errors { message } } }'
_SAVE_RULE = """mutation ($name: String!, $condition: String!, $mode: RuleMode!) {
    saveRule(name: $name, condition: $condition, action: REVIEW, mode: $mode) { errors { message } } }"""


@dataclass(frozen=True)
class Rulebook:
    conditions: list[str]
    source: str

    def __str__(self) -> str:
        return f"{len(self.conditions)} live rules, from {self.source}"


def read_rulebook(file: Path | None) -> Rulebook:
    file = file or Path(__file__).with_name("rules.txt")
    return Rulebook([line for line in file.read_text().splitlines() if line.strip()], file.name)


def install(rulebook: Rulebook, server: Server, store: Store, seed: int) -> None:
    """Makes these rules live and turns all others off. `lists.watch` gets some random merchants."""
    merchants = [
        name for (name,) in store.sql("SELECT DISTINCT merchant FROM merchants_by_month ORDER BY 1") if name
    ]
    items = random.Random(seed).sample(merchants, min(_WATCHED_MERCHANTS, len(merchants) // 10))
    _save(server, _SAVE_LIST, {"items": items})
    rules = {
        rule["name"]: rule | {"mode": "OFF"} for rule in server.ask("{ rules { name condition } }")["rules"]
    }
    for number, condition in enumerate(rulebook.conditions, 1):
        name = f"benchmark {number}"
        rules[name] = {"name": name, "condition": condition, "mode": "LIVE"}
    for rule in rules.values():
        _save(server, _SAVE_RULE, rule)


def _save(server: Server, mutation: str, variables: dict[str, object]) -> None:
    (payload,) = server.ask(mutation, variables).values()
    if payload["errors"]:
        raise WrongAnswer(f"{variables.get('condition', 'lists.watch')}: {payload['errors'][0]['message']}")
