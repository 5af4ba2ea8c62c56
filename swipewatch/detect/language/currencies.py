"""Finds the limits that mean something else in each currency, such as `amount > 700`."""

from swipewatch.domain import conditions as c
from swipewatch.domain.rules import Caveat


def across_currencies(store_currency: str) -> Caveat:
    return Caveat(
        "ACROSS_CURRENCIES",
        "This compares an amount with a number, whatever its currency, so 800 yen count as more than "
        f"700 euros. For {store_currency}, use billing_amount or billing_net_amount. "
        "Or else name one currency.",
    )


def compares_across_currencies(node: c.Expression, *, in_one: bool = False) -> bool:
    """With `in_one`, the condition has named the one currency of the transactions that `node` reads."""
    in_one |= _names_one_currency(node)
    if isinstance(node, c.Window):
        in_one &= _is_money(node.of)  # Any other window holds rows of every currency.
    if isinstance(node, c.Comparison) and not in_one:
        sides = (node.left, node.right), (node.right, node.left)
        if any(_is_money(one) and _is_a_limit(other) for one, other in sides):
            return True
    return any(compares_across_currencies(child, in_one=in_one) for child in c.children(node))


def _names_one_currency(node: c.Expression) -> bool:
    match node:
        case c.And(parts):
            return any(map(_names_one_currency, parts))
        case c.Among(c.CURRENCY, options):
            return len(options) == 1
        case c.Comparison("==", c.CURRENCY, c.Text()):
            return True
    return False


def _is_a_limit(node: c.Expression) -> bool:
    """A number, or an attribute of the account. Zero is the same in every currency."""
    if isinstance(node, c.Arithmetic):
        return _is_a_limit(node.left) and _is_a_limit(node.right)
    if isinstance(node, c.Attribute):
        return node.path[0] == c.OF_ACCOUNT
    return isinstance(node, c.Number) and node.value != 0


def _is_money(node: c.Expression | None) -> bool:
    """Whether the value is in the transaction's own currency. A ratio of two amounts is in none."""
    match node:
        case c.Absolute(value):
            return _is_money(value)
        case c.Window(function, of=of):
            return function != "distinct" and _is_money(of)
        case c.Arithmetic("/", left, right):
            return _is_money(left) and not _is_money(right)
        case c.Arithmetic("+" | "-" | "*", left, right):
            return _is_money(left) or _is_money(right)
    return node in c.OWN_AMOUNTS
