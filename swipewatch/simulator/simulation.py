"""Simulated transactions. A day depends only on the settings and its date, so any span can be made alone."""

import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, LATEST, MICROSECOND, Span
from swipewatch.domain.transaction import Label, TransactionInput
from swipewatch.simulator import abroad, behaviour, buyers
from swipewatch.simulator.adjustments import adjustments_of
from swipewatch.simulator.catalogue import CITIES, NOTES, TAGS, TRADE, TRADES, WEEKDAYS
from swipewatch.simulator.world import NOWHERE, World

LONGEST_LABEL_DELAY = timedelta(days=21)  # No adjustment comes later than this either.

_LIMITS = {
    "seed": (0, 2**32 - 1),
    "cards": (10, 5_000_000),
    "merchants": (50, 1_000_000),
    "per_day": (1, 5_000_000),
    "attacks_per_day": (0, 100_000),
}
_DECODER = msgspec.json.Decoder(TransactionInput)
_ADJUSTMENTS = msgspec.json.Decoder(AdjustmentInput)
_world = lru_cache(maxsize=2)(World)


@dataclass(frozen=True)
class Simulation:
    """Two that differ only in their rates share cards and merchants, but no transaction id."""

    seed: int = 0
    cards: int = 2_000
    merchants: int = 500
    per_day: int = 2_000  # On average, and apart from the attacks.
    attacks_per_day: float | None = None  # By default, one for each 1,000 transactions, and at least two.

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise Refusal(f"{name.replace('_', ' ')} must be from {least:,} to {most:,}")

    @property
    def world(self) -> World:
        return _world(self.seed, self.cards, self.merchants)

    def frames(self, span: Span, known_by: datetime = LATEST) -> Iterator[pl.DataFrame]:
        """A frame for each UTC day, in order of time, with `TransactionInput`'s names for columns.

        A label that is not known before `known_by` is left out.
        """
        for day in _days(span):
            known = pl.when(pl.col("labelledAt") < known_by.astimezone(UTC))
            frame = _day(self, day).filter(_within("occurredAt", span)).drop("attack")
            yield frame.with_columns(known.then(pl.col("label", "labelledAt")).name.keep())

    def attacks(self, span: Span) -> dict[str, str]:
        """The kind of each fraud, by its id."""
        frames = (_day(self, day).filter(_within("occurredAt", span)) for day in _days(span))
        return dict(pl.concat(frame["id", "attack"].drop_nulls() for frame in frames).iter_rows())

    def transactions(self, span: Span, known_by: datetime = LATEST) -> Iterator[list[TransactionInput]]:
        """`frames`, as the validator takes them."""
        for frame in self.frames(span, known_by):
            yield _DECODER.decode_lines(frame.write_ndjson())

    def labels(self, occurred: Span, known: Span) -> list[tuple[str, Label, datetime]]:
        """The id, label and time of each label that becomes known in `known`."""
        return [
            (id, Label(label), known_at)
            for frame in self.frames(occurred & Span(known.start - LONGEST_LABEL_DELAY, known.end))
            for id, label, known_at in frame.filter(_within("labelledAt", known))[
                "id", "label", "labelledAt"
            ].rows()
        ]

    def adjustments(self, occurred: Span, known: Span) -> Iterator[pl.DataFrame]:
        """A frame for each day's payments in `occurred`, with their adjustments that occur in `known`."""
        span = occurred & Span(
            max(known.start, EARLIEST + LONGEST_LABEL_DELAY) - LONGEST_LABEL_DELAY, known.end
        )
        for day in () if span.empty else _days(span):
            wanted = _day(self, day).filter(_within("occurredAt", span))["id"].implode()
            yield _day_adjustments(self, day).filter(
                pl.col("transactionId").is_in(wanted), _within("occurredAt", known)
            )

    def rates(self, span: Span) -> pl.DataFrame:
        """Each day's, into the cardholders' own currency."""
        return abroad.rates(_days(span))

    def account_names(self) -> dict[str, str]:
        return dict(self.world.accounts.iter_rows())

    def category_names(self) -> dict[str, str]:
        return {trade.id: trade.name for trade in TRADES}

    def breached_merchant(self, day: date) -> str:
        """The common point of purchase of the cards that were leaked on this day."""
        return str(self.world.merchants[behaviour.breached_merchant(self.world, day.toordinal())])


def as_adjustments(frame: pl.DataFrame) -> list[AdjustmentInput]:
    return _ADJUSTMENTS.decode_lines(frame.write_ndjson())


def _days(span: Span) -> range:
    first, last = (moment.astimezone(UTC).toordinal() for moment in (span.start, span.end - MICROSECOND))
    return range(first, last + 1)


def _within(column: str, span: Span) -> pl.Expr:
    return pl.col(column).is_between(span.start.astimezone(UTC), span.end.astimezone(UTC), closed="left")


# Live traffic asks for the same day again and again.
@lru_cache(maxsize=2)
def _day(simulation: Simulation, day: int) -> pl.DataFrame:
    world = simulation.world
    run = zlib.crc32(repr(astuple(simulation)).encode())
    random = np.random.default_rng([run, day])
    attacks = simulation.attacks_per_day
    rate = (max(2, simulation.per_day / 1000) if attacks is None else attacks) / 5
    recurring = behaviour.subscriptions(world, day, min(world.cards // 10, simulation.per_day))
    count = max(0, round(simulation.per_day * WEEKDAYS[(day - 1) % 7]) - len(recurring))
    events = pl.concat(
        [
            recurring,
            behaviour.purchases(world, random, day, count),
            _named("card testing", behaviour.card_testing(world, random, random.poisson(rate))),
            _named("account takeover", behaviour.takeovers(world, random, random.poisson(rate))),
            _named("cloned card", behaviour.cloned_cards(world, random, day, random.poisson(rate))),
            _named("merchant breach", behaviour.breach(world, random, day, 2 * rate)),
        ],
        how="diagonal",
    )
    midnight = datetime.combine(date.fromordinal(day), time(), UTC)
    return _describe(world, random, events.sort("second", maintain_order=True), midnight, f"{run:08x}"[:6])


@lru_cache(maxsize=2)
def _day_adjustments(simulation: Simulation, day: int) -> pl.DataFrame:
    return adjustments_of(_day(simulation, day), np.random.default_rng([simulation.seed, 3, day]))


def _named(attack: str, events: pl.DataFrame) -> pl.DataFrame:
    return events.with_columns(attack=pl.when("fraud").then(pl.lit(attack)))


def _describe(
    world: World, random: np.random.Generator, events: pl.DataFrame, midnight: datetime, run: str
) -> pl.DataFrame:
    """Turns numbered cards, merchants and cities into what a sender would say of them."""
    count = len(events)
    card, merchant = events["card"].to_numpy(), events["merchant"].to_numpy()
    trade = pl.Series(world.trade[merchant])
    city = pl.DataFrame(CITIES, orient="row")[events["city"].clip(0)]
    fraud, online, cash = pl.col("fraud"), pl.col("city") == NOWHERE, pl.lit(trade) == TRADE["cash"]

    def chance(rate: float | pl.Expr) -> pl.Expr:
        return pl.lit(pl.Series(random.random(count))) < rate

    def one_of(words: tuple[str, ...]) -> pl.Series:
        return pl.Series(words).gather(random.integers(0, len(words), count))

    def after(seconds: pl.Expr) -> pl.Expr:
        return pl.lit(midnight) + pl.duration(milliseconds=(seconds * 1000).cast(pl.Int64), time_unit="us")

    cents = pl.when(cash).then((pl.col("amount") / 20).ceil() * 20).otherwise("amount").round(2)
    # This has a generator of its own, so that the other columns don't depend on it.
    dice, day = np.random.default_rng([world.seed, 4, midnight.toordinal()]), midnight.toordinal()
    country = abroad.countries(merchant, events["city"].to_numpy())
    prices = abroad.priced(country, cents, day, dice)
    traces = buyers.traces(world, card, events["fraud"].to_numpy(), day)
    shopping = online & ~pl.col("recurring")
    delay = random.lognormal(np.log(2 * behaviour.DAY), 1.2, count).clip(
        600, LONGEST_LABEL_DELAY.total_seconds() - 1
    )
    labelled = fraud | chance(0.003)
    goods = pl.Series([trade.goods for trade in TRADES]).gather(trade)
    item = pl.lit(goods.list.get(pl.Series(merchant + card) % goods.list.len().clip(1), null_on_oob=True))
    return events.select(
        id=pl.format(f"{run}-{midnight:%y%m%d}-t{{}}", pl.int_range(pl.len()).cast(pl.String).str.zfill(6)),
        attack="attack",
        occurredAt=after(pl.col("second")),
        **prices,
        card=world.numbers.gather(card),
        account=world.accounts["id"].gather(world.account[card]),
        merchant=world.merchants.gather(merchant),
        category=pl.Series(list(TRADE)).gather(trade),
        type=pl.coalesce(
            pl.when("recurring").then(pl.lit("subscription")),
            pl.when(pl.col("amount") < 0).then(pl.lit("refund")),
            pl.when(cash).then(pl.lit("withdrawal")),
            pl.when(online).then(pl.lit("online")).otherwise(pl.lit("in-store")),
        ),
        location=pl.when(~online).then(city["name"]),
        latitude=pl.when(~online).then(city["latitude"]),
        longitude=pl.when(~online).then(city["longitude"]),
        country=country,
        **{name: pl.when(shopping).then(trace) for name, trace in traces.items()},
        status=pl.when(chance(pl.col("decline_rate"))).then(pl.lit("DECLINED")).otherwise(pl.lit("APPROVED")),
        label=pl.when(fraud).then(pl.lit("FRAUD")).when(labelled).then(pl.lit("LEGITIMATE")),
        labelledAt=pl.when(labelled).then(after(pl.col("second") + pl.Series(delay))),
        tags=pl.when(chance(0.02)).then(pl.concat_list(pl.lit(one_of(TAGS)))),
        notes=pl.when(chance(0.01)).then(one_of(NOTES)),
        items=pl.when(chance(0.04) & item.is_not_null()).then(
            pl.concat_list(pl.struct(name=item, amount=prices["amount"]))
        ),
        attributes=pl.when(online | cash).then(
            pl.struct(
                channel=pl.when(cash).then(pl.lit("atm")).otherwise(pl.lit("web")),
                device=pl.when(cash).then(pl.format("d{}", "merchant")).otherwise(traces["device"]),
            )
        ),
    )
