"""The schema: the `Query`, `Mutation` and `Subscription` of every module here, merged."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import strawberry
from strawberry.schema.config import StrawberryConfig
from strawberry.tools import merge_types

import swipewatch.schema
from swipewatch.schema.scalars import SCALARS

_NAMES = [module.name for module in iter_modules(swipewatch.schema.__path__) if module.name != "roots"]
_MODULES = [import_module(f"swipewatch.schema.{name}") for name in _NAMES]


def _root(name: str) -> Any:
    parts = tuple(getattr(module, name) for module in _MODULES if hasattr(module, name))
    return merge_types(name, parts) if parts else None


schema = strawberry.Schema(
    _root("Query"), _root("Mutation"), _root("Subscription"), config=StrawberryConfig(scalar_map=SCALARS)
)
