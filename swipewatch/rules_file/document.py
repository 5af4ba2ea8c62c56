"""The file's YAML.

Every value is read as text, since YAML's own guesses would turn 0742 or OFF into others.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from typing import Any, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.resolver import VersionedResolver

from swipewatch.detect.language.source import unknown
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal

MAX_VALUES = 1_000_000  # With each alias counted as what it stands for.
MAX_DEPTH = 32

T = TypeVar("T")

_MERGE = "<<"
_NULLS = ("", "~", "null")
QUOTING_HINT = (
    "A condition that begins with a quote, or holds `: ` or ` #`, goes on the line after `condition: |-`"
)


class FileFaults(Refusal):
    """All that is wrong with a file, each fault with its line."""

    def __init__(self, faults: Collection[tuple[int, str]]) -> None:
        self.faults = [(line, mask_digits(message)) for line, message in sorted(faults)]
        super().__init__("\n".join(f"line {line}: {message}" for line, message in self.faults))


class Faults:
    """Gathers faults, so that one run reports them all."""

    def __init__(self) -> None:
        self._found: list[tuple[int, str]] = []

    def add(self, line: int, message: str) -> None:
        self._found.append((line, message))

    @contextmanager
    def at(self, line: int, subject: str) -> Iterator[None]:
        """Notes a refusal that is raised inside, and goes on after the block."""
        try:
            yield
        except FileFaults as inner:
            self._found += ((place, f"{subject}: {message}") for place, message in inner.faults)
        except Refusal as refusal:
            self.add(line, f"{subject}: {refusal}")

    def check(self) -> None:
        if self._found:
            raise FileFaults(self._found)


class Value:
    """A part of the file, which knows its line."""

    def __init__(self, node: Node, line: int | None = None) -> None:
        self._node = node
        self.line: int = line or node.start_mark.line + 1

    @property
    def is_unquoted(self) -> bool:
        return isinstance(self._node, ScalarNode) and self._node.style is None

    @property
    def is_null(self) -> bool:
        return self.is_unquoted and self._node.value in _NULLS

    @property
    def is_text(self) -> bool:
        return isinstance(self._node, ScalarNode)

    def fault(self, message: str) -> FileFaults:
        return FileFaults([(self.line, message)])

    def text(self) -> str:
        if not self.is_text:
            raise self.fault("expected one value here, and not a list or a mapping")
        return str(self._node.value)

    def read(self, convert: Callable[[str], T]) -> T:
        text = self.text()
        try:
            return convert(text)
        except Refusal as refusal:
            raise self.fault(str(refusal)) from None

    def sequence(self) -> list["Value"]:
        if not isinstance(self._node, SequenceNode):
            raise self.fault("expected a list here, as in [a, b]")
        return list(map(Value, self._node.value))

    def mapping(
        self, known: Collection[str] | None = None, required: Collection[str] = ()
    ) -> dict[str, "Value"]:
        """Each value has the line of its key."""
        if not isinstance(self._node, MappingNode) and not self.is_null:
            raise self.fault("expected `name: value` pairs here")
        own: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for key, node in ((Value(key), node) for key, node in self._node.value if not self.is_null):
            if (name := key.text()) == _MERGE and key.is_unquoted:
                merged |= Value(node).mapping(known)
            elif name in own:
                raise key.fault(f'"{name}" is here twice')
            elif known is not None and name not in known:
                raise key.fault(unknown("field", name, known))
            else:
                own[name] = Value(node, key.line)
        own = merged | own
        if missing := [name for name in required if name not in own]:
            raise self.fault(f"`{missing[0]}` is missing")
        return own

    def plain(self) -> Any:
        """As dicts, lists, texts and None."""
        if isinstance(self._node, MappingNode):
            return {name: value.plain() for name, value in self.mapping().items()}
        if isinstance(self._node, SequenceNode):
            return [value.plain() for value in self.sequence()]
        return None if self.is_null else self.text()


def parse(text: str) -> Value:
    try:
        root = _yaml().compose(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = f". {QUOTING_HINT}" if "condition" in "".join(text.splitlines()[line - 1 : line]) else ""
        raise FileFaults([(line, f"this is not valid YAML: {error.problem}{hint}")]) from None
    except (YAMLError, RecursionError):
        raise FileFaults([(1, "this is not YAML text")]) from None
    if root is None:
        raise FileFaults([(1, "the file is empty. For a store with no rules, write `rules: {}`")])
    _check_size(root)
    return Value(root)


def _check_size(root: Node) -> None:
    """A few aliases can stand for very many values, or for themselves."""
    pending, count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise Value(node).fault(
                f"the file is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            )
        if isinstance(node, MappingNode):
            pending += ((part, depth + 1) for pair in node.value for part in pair)
        elif isinstance(node, SequenceNode):
            pending += ((part, depth + 1) for part in node.value)


def rewrite(text: str, sections: Mapping[str, Mapping[str, object]]) -> str:
    """The text, with each section holding these entries. One that is None stays as it is written.

    Comments, the order of entries and other sections are kept.
    """
    yaml, out = _yaml(), StringIO()
    document = yaml.load(text)
    for key, entries in sections.items():
        if not document.get(key):
            document[key] = CommentedMap()
        _update(document[key], entries)
    yaml.dump(document, out)
    return out.getvalue()


def _update(written: CommentedMap, entries: Mapping[str, object]) -> None:
    for name in [name for name, _ in written.non_merged_items() if name not in entries]:
        del written[name]
    for name, value in entries.items():
        before = written.get(name)
        if isinstance(value, dict) and isinstance(before, CommentedMap) and not _is_shared(before):
            _update(before, value)
        elif value is not None and value != before:
            written[name] = value


def _is_shared(mapping: CommentedMap) -> bool:
    """One that has an anchor or a merge is written anew: an edit would reach others, or keep their values."""
    return mapping.anchor.value is not None or bool(mapping.merge)


class _AllText(VersionedResolver):
    @property
    def versioned_resolver(self) -> Any:
        """Of all that a plain value may be taken for, only the merge key is kept."""
        return {"<": super().versioned_resolver["<"]}


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _AllText, True, 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
