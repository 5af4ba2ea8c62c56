"""Sizes and timeouts that are not settings. Only tests change them, to reach a limit with little data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    # Decisions
    waiting_rows: int = 50_000  # New transactions are refused while more than this wait for the writer.
    history_rows_under_lock: int = 20_000  # A longer read of history is done without the write lock.
    held_list_items: int = 10_000  # A longer list stays in the database, and costs each batch one look-up.
    window_cache_bytes: int = 150 * 2**20
    window_cache_lag: int = 100_000  # A cache that has missed more writes is emptied rather than caught up.
    hot_key_records: int = 128  # A key with more records keeps running totals instead of being recounted.

    # Backtests and training. Pages and slices shrink in proportion where rows are wider than usual.
    history_page_rows: int = 100_000  # Read from PostgreSQL at a time.
    history_slice_rows: int = 300_000  # Evaluated at a time.
    distinct_share_rows: int = 1_000_000  # `distinct` splits its values into shares of about this many rows.
    history_memory_bytes: int = 100 * 10**6  # History beyond this goes to a temporary file.
    history_file_bytes: int = 20 * 10**9
    subprocess_rows: int = 100_000  # In a store this large, a backtest runs in a process of its own.

    # Reports
    search_walk_rows: int = 2_000  # A search reads this many in time order to learn how rare its matches are.
