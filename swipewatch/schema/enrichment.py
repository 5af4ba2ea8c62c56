"""The mutations that save and delete accounts, categories and recurring payments."""

from datetime import datetime
from decimal import Decimal
from functools import partial

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain.enrichment import Account, Category, RecurringPayment
from swipewatch.ingest.enrichment import read_account, read_category, read_payment
from swipewatch.resolvers.enrichment import Changed, delete, save
from swipewatch.schema.fields import Info, Problem, described, optional, serves
from swipewatch.schema.scalars import Count


@strawberry.input
class AccountInput:
    id: strawberry.ID
    name: str | None = None
    attributes: JSON | None = optional("An object. Its keys are added to those that the account has.")


@strawberry.input
class CategoryInput:
    id: strawberry.ID
    name: str | None = None
    description: str | None = None
    codes: list[str] | None = optional('Merchant category codes, or ranges of them: "5411", "3000-3299".')


@strawberry.input
class RecurringPaymentInput:
    id: strawberry.ID
    account: strawberry.ID
    amount: Decimal = described("Of each payment.")
    start: datetime
    end: datetime | None = optional("Exclusive. Leave it out while the payment goes on.")
    currency: str | None = optional("ISO 4217. Default: the server's setting.")
    category: strawberry.ID | None = None
    merchant: str | None = None


@strawberry.type
class ChangePayload:
    changed_count: Count = described("An entry that was already so is not counted.")
    errors: list[Problem] = described("A faulty entry is left out, and the others are saved.")


@strawberry.type
class Mutation:
    @serves(ChangePayload, "Creates or updates each account. A field that is left out stays as it was.")
    async def save_accounts(self, info: Info, accounts: list[AccountInput]) -> Changed:
        return await save(info.context, "saveAccounts", Account, read_account, accounts)

    @serves(ChangePayload, "Creates or updates each category. A field that is left out stays as it was.")
    async def save_categories(self, info: Info, categories: list[CategoryInput]) -> Changed:
        return await save(info.context, "saveCategories", Category, read_category, categories)

    @serves(ChangePayload, "Creates each payment, or replaces the one with its id.")
    async def save_recurring_payments(self, info: Info, payments: list[RecurringPaymentInput]) -> Changed:
        runtime = info.context.runtime
        read = partial(read_payment, currency=runtime.settings.currency, salt=runtime.salt)
        return await save(info.context, "saveRecurringPayments", RecurringPayment, read, payments)

    @serves(ChangePayload, "Forgets these accounts' names and attributes. Their transactions stay.")
    async def delete_accounts(self, info: Info, ids: list[strawberry.ID]) -> Changed:
        return await delete(info.context, "deleteAccounts", Account, ids)

    @serves(ChangePayload, "Forgets these categories' names and codes. Their transactions stay.")
    async def delete_categories(self, info: Info, ids: list[strawberry.ID]) -> Changed:
        return await delete(info.context, "deleteCategories", Category, ids)

    @serves(ChangePayload, "For a mistake. A payment that has stopped is saved with an `end`.")
    async def delete_recurring_payments(self, info: Info, ids: list[strawberry.ID]) -> Changed:
        return await delete(info.context, "deleteRecurringPayments", RecurringPayment, ids)
