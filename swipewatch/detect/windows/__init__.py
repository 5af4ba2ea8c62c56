"""Window functions, defined once and computed online for decisions and offline for backtests."""
