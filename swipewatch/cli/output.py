"""Where a command's output goes. Standard output is kept for the result."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from swipewatch.domain.problems import Refusal


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """Users' text must not be able to send commands to the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def progress_bar(*, counting: bool = True) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), *([MofNCompleteColumn()] if counting else []))
    return Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=4
    )


@contextmanager
def new_file(path: Path, *, replacing: bool = False) -> Iterator[Path]:
    """Yields where to write. The file appears at `path` only once it is whole."""
    if exists := path.exists():
        if not replacing:
            raise Refusal(f"{path} exists: delete it, or choose another name")
        path = path.resolve()  # Or the rename would replace a link, and leave its target as it was.
    if not path.parent.is_dir():
        raise Refusal(f"there is no folder {path.parent}")
    with TemporaryDirectory(dir=path.parent, prefix=".swipewatch-") as folder:
        draft = Path(folder, path.name)
        yield draft
        if exists:
            shutil.copymode(path, draft)
        draft.rename(path)
