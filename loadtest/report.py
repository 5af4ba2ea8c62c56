"""Results go to standard output, as Markdown tables. Progress goes to standard error."""

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Floats are shown to three significant digits."""
    cells = [list(headers), *([figure(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
    print("", *lines, "", sep="\n", flush=True)


def figure(value: object) -> str:
    if isinstance(value, float) and value and math.isfinite(value):
        rounded = float(f"{value:.3g}")
        return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}"
    return "" if value is None else str(value)


@contextmanager
def progress(step: str) -> Iterator[None]:
    began = time.monotonic()
    print(f"{step} ...", file=sys.stderr, flush=True)
    yield
    print(f"  took {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
