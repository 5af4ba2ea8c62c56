"""Windows for backtests and training, from sorted pages of stored rows."""
