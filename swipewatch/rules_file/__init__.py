"""Rules in git: one YAML file of rules, their lists and their tests, and how it meets the store."""
