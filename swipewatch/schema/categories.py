"""Categories. A category's value is its id."""

import strawberry

from swipewatch.schema.scopes import own_key


@strawberry.type
class Category:
    id = own_key(strawberry.ID)
