"""Monitors: checking them each minute or over history, and explaining their incidents."""
