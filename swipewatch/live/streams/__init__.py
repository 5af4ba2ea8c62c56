"""The event streams behind GraphQL subscriptions."""
