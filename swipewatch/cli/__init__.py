"""The `swipewatch` command."""
