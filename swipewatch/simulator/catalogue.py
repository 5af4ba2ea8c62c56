"""The places, trades and words from which a world is made."""

from typing import NamedTuple


class City(NamedTuple):
    name: str
    latitude: float
    longitude: float
    utc_offset: int

    @property
    def country(self) -> str:
        return self.name[-2:]


class Currency(NamedTuple):
    code: str
    price: float  # Of one unit, in the cardholders' own currency.
    places: int = 2


class Trade(NamedTuple):
    """A merchant category."""

    id: str
    name: str
    share: int  # Of merchants.
    usual: float  # The median amount.
    online: bool  # Whether its national merchants sell online, or in every city.
    signs: tuple[str, ...]
    goods: tuple[str, ...] = ()


HOMES = (
    City("New York, US", 40.71, -74.01, -5),
    City("Los Angeles, US", 34.05, -118.24, -8),
    City("Chicago, US", 41.88, -87.63, -6),
    City("Houston, US", 29.76, -95.37, -6),
    City("Phoenix, US", 33.45, -112.07, -7),
    City("Philadelphia, US", 39.95, -75.17, -5),
    City("Miami, US", 25.76, -80.19, -5),
    City("Atlanta, US", 33.75, -84.39, -5),
    City("Boston, US", 42.36, -71.06, -5),
    City("Seattle, US", 47.61, -122.33, -8),
    City("Denver, US", 39.74, -104.99, -7),
    City("Minneapolis, US", 44.98, -93.27, -6),
)
ABROAD = (
    City("London, GB", 51.51, -0.13, 0),
    City("Paris, FR", 48.86, 2.35, 1),
    City("Rome, IT", 41.90, 12.50, 1),
    City("Tokyo, JP", 35.68, 139.69, 9),
    City("São Paulo, BR", -23.55, -46.63, -3),
    City("Sydney, AU", -33.87, 151.21, 10),
)
CITIES = HOMES + ABROAD
# By country. At home, a transaction names no currency, and so is in the store's.
CURRENCIES = {
    "GB": Currency("GBP", 1.27),
    "FR": Currency("EUR", 1.08),
    "IT": Currency("EUR", 1.08),
    "JP": Currency("JPY", 0.0066, places=0),
    "BR": Currency("BRL", 0.18),
    "AU": Currency("AUD", 0.65),
}
UNRATED = "BRL"  # No rate is published for it, so a few transactions stay unconverted.

TRADES = (
    Trade("shopping", "Shopping", 12, 38, True, ("Store", "Outlet", "Goods"), ("Lamp", "Backpack", "Kettle")),
    Trade("groceries", "Groceries", 20, 32, False, ("Market", "Grocers", "Foods"), ("Milk", "Bread", "Eggs")),
    Trade("restaurants", "Restaurants", 22, 21, False, ("Diner", "Cafe", "Grill", "Pizza"), ("Lunch",)),
    Trade("fuel", "Fuel", 9, 36, False, ("Fuel", "Gas", "Service Station")),
    Trade("transport", "Transport", 6, 13, True, ("Rides", "Taxi", "Parking")),
    Trade("electronics", "Electronics", 4, 120, True, ("Electronics", "Computers"), ("Headphones", "Phone")),
    Trade("cash", "Cash", 4, 80, False, ("Bank ATM", "Credit Union ATM")),
    Trade("travel", "Travel", 3, 240, True, ("Hotel", "Travel", "Inn"), ("Room", "Ticket")),
    Trade("health", "Health", 6, 24, False, ("Pharmacy", "Dental", "Opticians")),
    Trade("clothing", "Clothing", 7, 52, True, ("Apparel", "Shoes", "Outfitters"), ("Jacket", "Sneakers")),
    Trade("entertainment", "Entertainment", 5, 16, True, ("Cinema", "Games", "Music")),
    Trade("gifts", "Gifts", 2, 45, True, ("Gifts", "Gift Cards"), ("Gift card", "Flowers")),
    Trade("jewelry", "Jewelry", 1, 210, True, ("Jewelers", "Watches"), ("Watch", "Necklace")),
    Trade("utilities", "Utilities", 1, 70, True, ("Energy", "Mobile", "Broadband")),
)
TRADE = {trade.id: index for index, trade in enumerate(TRADES)}

# The first two digits of a BIN, repeated by the network's share of cards.
ISSUER_PREFIXES = (41, 51, 44, 54, 37, 47, 55, 40, 65, 52, 45, 42)

# Purchases in each local hour, and on each day from Monday, in proportion.
HOURS = (4, 3, 3, 3, 3, 4, 6, 9, 12, 13, 14, 16, 19, 17, 15, 15, 16, 18, 18, 16, 13, 10, 8, 6)
WEEKDAYS = (0.92, 0.93, 0.96, 1.0, 1.16, 1.15, 0.88)

TAGS = ("Business", "Personal", "Reimbursable", "Suspicious")
NOTES = (
    "Birthday gift",
    "Team lunch",
    "Receipt sent by email",
    "Cardholder confirmed by phone",
    "Delivery to a new address",
    "Split with a friend",
)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


NAME_HEADS = _words("""
    Alder Amber Ash Bay Birch Bram Briar Cedar Clay Clover Copper Crest Dove Elm Ember Fair Fern Flint Fox
    Glen Gold Harrow Hazel Heron Iron Ivy Juniper Kings Lark Linden Maple Marl Mill Moss North Oak Otter
    Pine Quarry Raven Red Rowan Sage Silver Stone Thorn Wester Willow Wren Yarrow
""")
NAME_TAILS = _words("""
    bank bridge brook bury cliff combe croft dale field ford gate grove haven hill hurst lake leigh mere
    mont moor point port ridge side stead ton vale view well wick wood worth
""")
FIRST_NAMES = _words("""
    Ada Amir Ana Ben Carla Chen Dara Diego Elena Emeka Farah Grace Hana Hugo Imani Ivan Jade Jonas Kai Lena
    Luis Maya Mei Nadia Noah Omar Priya Rosa Sam Sofia Tariq Theo Uma Vera Wei Yara Zoe
""")
