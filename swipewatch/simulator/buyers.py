"""What a buyer leaves behind online: a device, an IP address and an email."""

import numpy as np
import polars as pl

from swipewatch.simulator.world import Ints, World

_CARDS_OF_A_GANG = 4  # A gang uses one device, address and email for about this many stolen cards.


def traces(world: World, card: Ints, fraud: Ints, day: int) -> dict[str, pl.Expr]:
    """A holder keeps theirs from day to day. One in five is on a carrier, whose addresses very many share."""
    account, stolen = world.account[card], pl.lit(pl.Series(fraud.astype(bool)))
    gangs = len(np.unique(card[fraud.astype(bool)])) // _CARDS_OF_A_GANG + 1
    gang = pl.lit(pl.Series(day % 10_000 * 10_000 + card % gangs))
    line = pl.lit(pl.Series((world.habit(account, 104) * 2**22).astype(np.int64)))
    home = pl.format("100.{}.{}.{}", 64 + line // 2**16, line // 256 % 256, line % 256)
    own_ip = pl.when(line % 5 == 0).then(pl.format("198.51.100.{}", line // 5 % 8 + 1)).otherwise(home)
    own_device = pl.lit(pl.Series((world.habit(account, 103) * 1e9).astype(np.int64)))
    holder = world.accounts.gather(account).select(
        pl.format("{}{}", pl.col("name").str.to_lowercase().str.replace(" ", "."), pl.col("id").str.slice(-4))
    )
    return {
        "device": pl.format("d{}", pl.when(stolen).then(gang + 10**9).otherwise(own_device)),
        "ip": pl.when(stolen).then(pl.format("203.0.113.{}", gang * 37 % 254 + 1)).otherwise(own_ip),
        "email": pl.when(stolen)
        .then(pl.format("orders{}@example.net", gang))
        .otherwise(pl.format("{}@example.com", pl.lit(holder.to_series()))),
    }
