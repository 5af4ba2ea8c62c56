"""Swipewatch: a self-hosted GraphQL API for card-fraud monitoring."""
