"""The rule language: from a condition's text to a tree whose types are checked."""
