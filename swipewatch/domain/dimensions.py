"""What reports can group by."""

from enum import StrEnum


class Dimension(StrEnum):
    MERCHANT = "MERCHANT"
    CARD = "CARD"
    ACCOUNT = "ACCOUNT"
    BIN = "BIN"
    BIN8 = "BIN8"
    LAST4 = "LAST4"
    NETWORK = "NETWORK"
    CATEGORY = "CATEGORY"
    TYPE = "TYPE"
    LOCATION = "LOCATION"
    CURRENCY = "CURRENCY"
    STATUS = "STATUS"
    LABEL = "LABEL"
    OUTCOME = "OUTCOME"
    TAG = "TAG"
    RULE = "RULE"
    AMOUNT_BAND = "AMOUNT_BAND"
    ATTRIBUTE = "ATTRIBUTE"
    HOUR_OF_DAY = "HOUR_OF_DAY"
    DAY_OF_WEEK = "DAY_OF_WEEK"
    DAY = "DAY"
    MONTH = "MONTH"
    YEAR = "YEAR"
