"""Rules in git: one YAML file of rules, lists, monitors and tests."""
