"""Turns a text, such as the category, into a number that trees can learn from: its smoothed risk.

A table that had counted a transaction's own label would give that label away. So the days are cut into
blocks, and each block's transactions get their risks from the other blocks.
"""

from collections.abc import Collection, Sequence

import numpy as np

from swipewatch.domain.risk import BASE_RISK, SMOOTHING, KeyRisk, kept_risk
from swipewatch.domain.tallies import Column

EARLY_BLOCKS = range(4)
HELD_OUT_BLOCK = len(EARLY_BLOCKS)
ALL_BLOCKS = range(HELD_OUT_BLOCK + 1)
MAX_VALUES = 1_000

_UNKEPT = 0  # The code of every value that may not be kept.


class TextCounts:
    """Numbers a text's values, and counts each one's transactions and frauds in each block of days."""

    def __init__(self, allowed: Collection[str] | None) -> None:
        """With None, any value may be kept."""
        self._is_open = allowed is None
        self._codes: dict[str | None, int] = {
            text: code for code, text in enumerate([None, *(allowed or ())], 1)
        }
        self._counts = np.zeros((0, len(ALL_BLOCKS), 2), np.int64)  # By code, block and whether it is fraud.

    def add(self, texts: Column, blocks: Column, fraud: Column) -> Column:
        """Returns the code of each text."""
        codes = self._codes
        for text in dict.fromkeys(texts.tolist()) if self._is_open else ():
            codes.setdefault(text, len(codes) + 1)
        found = np.fromiter((codes.get(text, _UNKEPT) for text in texts.tolist()), np.int64, len(texts))
        self._counts = np.pad(self._counts, [(0, len(codes) + 1 - len(self._counts)), (0, 0), (0, 0)])
        np.add.at(self._counts, (found, blocks, fraud.astype(int)), 1)
        return found

    @property
    def has_values(self) -> bool:
        return bool(self._counts[self._codes[None] + 1 :].any())

    def table(self, blocks: Sequence[int]) -> tuple[KeyRisk, ...]:
        """The riskiest first."""
        risks = self.risks(blocks).tolist()
        entries = (
            KeyRisk(text, risks[code]) for text, code in self._codes.items() if risks[code] != BASE_RISK
        )
        return tuple(sorted(entries, key=lambda entry: -entry.risk))

    def risks(self, blocks: Sequence[int]) -> Column:
        """By code, as `riskTable` would give them for the days of these blocks."""
        goods, frauds = self._counts[:, blocks].sum(axis=1).T
        risks, counts = np.full(len(goods), BASE_RISK), goods + frauds
        if frauds.any():
            rate = frauds.sum() / counts.sum()
            smoothed = (frauds + SMOOTHING * rate) / (counts + SMOOTHING) / rate
            # Of very many values, those are kept whose number of frauds is furthest from the expected one.
            telling = np.argsort(-np.abs(frauds - rate * counts), kind="stable")
            kept = telling[telling != _UNKEPT][:MAX_VALUES]
            risks[kept] = list(map(kept_risk, smoothed[kept].tolist()))
        return risks

    def from_other_blocks(self, codes: Column, own: Column, blocks: Sequence[int]) -> Column:
        """Each row's risk, as those of `blocks` that are not its `own` give it."""
        by_block = np.stack([self.risks([each for each in blocks if each != block]) for block in ALL_BLOCKS])
        risks: Column = by_block[own, codes]
        return risks
