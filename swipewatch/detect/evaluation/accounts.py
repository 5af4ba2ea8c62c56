"""Gives a batch the attributes of its accounts, for the rules that read them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.history.accounts import current_attributes
from swipewatch.domain.tallies import Column
from swipewatch.domain.transaction import Transaction


async def look_up_accounts(connection: Connection, transactions: Sequence[Transaction]) -> Column:
    accounts = list({t.account for t in transactions if t.account})
    return account_column(await current_attributes(connection, accounts) if accounts else {}, transactions)


def account_column(attributes: Mapping[str, Any], transactions: Sequence[Transaction]) -> Column:
    """The column ACCOUNT_ATTRIBUTES, from each account's attributes by its id."""
    return np.fromiter((attributes.get(t.account or "") for t in transactions), object, len(transactions))
