"""What is known beside the transactions: accounts, categories and recurring payments."""

import re
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, Self, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from swipewatch.domain.words import searchable

# A merchant category code, or a range of them.
CODE_RANGE = re.compile(r"([0-9]{3,4})(?:\s*[-\u2010-\u2015]\s*([0-9]{3,4}))?")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+")


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    import_id: int | None = None

    def updated(self, news: Self) -> Self:
        """Merges in the values that `news` gives, and keeps the rest."""
        return replace(self, **{name: value for name, value in asdict(news).items() if value is not None})


E = TypeVar("E", bound=Entry)


class Account(Entry, frozen=True, kw_only=True):
    name: str | None = None
    attributes: dict[str, Any] | None = None

    def updated(self, news: Self) -> Self:
        attributes = (self.attributes or {}) | (news.attributes or {})
        return replace(super().updated(news), attributes=attributes or None)


def account_words(name: str | None, attributes: Mapping[str, Any] | None) -> str | None:
    """What a search finds an account by: its name, and any email among its attributes."""
    texts = (value for value in (attributes or {}).values() if isinstance(value, str))
    return searchable(name, *filter(is_email, texts))


def is_email(text: str) -> bool:
    return _EMAIL.fullmatch(text.strip()) is not None


class Category(Entry, frozen=True, kw_only=True):
    name: str | None = None
    description: str | None = None
    codes: list[str] | None = None  # Merchant category codes.


class RecurringPayment(Entry, frozen=True, kw_only=True):
    account: str
    amount: Decimal
    currency: str
    start: datetime
    end: datetime | None = None
    category: str | None = None
    merchant: str | None = None

    def updated(self, news: Self) -> Self:
        """Here a missing value means something: the payment has no end."""
        return news


class RecurringDimension(StrEnum):
    ACCOUNT = "ACCOUNT"
    MERCHANT = "MERCHANT"
    CATEGORY = "CATEGORY"


class RecurringFilter(Struct, frozen=True):
    keys: tuple[tuple[str, tuple[str, ...]], ...] = ()  # A field, and the values that it may have.
    active_at: datetime | None = None
    ended_by: datetime | None = None


class RecurringTotal(Struct, frozen=True):
    currency: str
    count: int
    total: Decimal
    place: int  # In its list, from 1.
    account: str | None = None
    merchant: str | None = None
    category: str | None = None
