"""Window features, rules, backtests and the model."""
