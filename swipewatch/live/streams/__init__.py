"""What subscriptions follow."""
