"""The things besides transactions that an answer can depend on.

A write names the topics that it changes, and a resolver adds those that it reads to its request's footprint.
A cached answer is dropped only for a topic that it read. A write may also name a topic that is not listed
here, such as "history", and every cached answer is then dropped.
"""

from enum import StrEnum


class Topic(StrEnum):
    ADJUSTMENTS = "adjustments"  # Those that wait. One that is applied changes its transaction.
    ALERTS = "alerts"  # Dismissals. A label changes its transaction, and so needs no topic.
    # Cases change without the write lock, and so have no version. An answer that read them is not cached.
    CASES = "cases"
    ENRICHMENT = "enrichment"  # Accounts, categories, recurring payments and rates.
    EXEMPTIONS = "exemptions"
    IMPORTS = "imports"
    KEYS = "keys"
    LISTS = "lists"
    MODELS = "models"
    RULES = "rules"
    TRAININGS = "trainings"
