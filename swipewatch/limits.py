"""Sizes and timeouts that are not settings. Only tests change them, to reach a limit with little data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    # Decisions
    waiting_rows: int = 50_000  # New transactions are refused while more than this wait for the writer.
    rows_in_a_turn: int = 500  # An import, an undo or a bulk label lets decisions in after this many.
    history_rows_under_lock: int = 20_000  # A longer read of history is done without the write lock.
    decider_report_seconds: float = 1  # Between a process's reports of the rules that it decides by.
    held_list_items: int = 10_000  # A longer list stays in the database, and costs each batch one look-up.
    window_cache_bytes: int = 150 * 2**20
    window_cache_lag: int = 100_000  # A cache that has missed more writes is emptied rather than caught up.
    hot_key_records: int = 128  # A key with more records keeps running totals instead of being recounted.
    adjustments_in_a_commit: int = 250  # They are seldom urgent, and decisions wait behind them.
    increments_in_a_commit: int = 5  # Each is decided by itself.
    adjustments_of_a_transaction: int = 1_000
    converted_rows: int = 500  # Stored transactions that get their billing amounts in one write.

    # Backtests and training. Pages and slices shrink in proportion where rows are wider than usual.
    history_page_rows: int = 100_000  # Read from PostgreSQL at a time.
    history_slice_rows: int = 300_000  # Evaluated at a time.
    distinct_share_rows: int = 1_000_000  # `distinct` splits its values into shares of about this many rows.
    history_memory_bytes: int = 100 * 10**6  # History beyond this goes to a temporary file.
    history_file_bytes: int = 20 * 10**9
    subprocess_rows: int = 100_000  # In a store this large, backtests and monitors run in other processes.

    # Models, risk tables and suggested rules
    people_per_shared_value: int = 20  # An attribute's value is kept only if this many people have it.
    saved_risk_tables: int = 50
    saved_risk_entries: int = 100_000
    suggestion_negatives: int = 150_000  # Rules are learned from a sample of about this many other rows.
    suggestion_positives: int = 30_000

    # Reports
    few_report_rows: int = 20_000  # To read more rows than this, a report goes to the columnar copy.
    copy_wait_seconds: float = 3  # How long a report waits for the copy to catch up.
    copy_step_rows: int = 122_880  # Copied at a time. It is the size of DuckDB's row groups.
    copy_spare_bytes: int = 256 * 2**20  # With less free on its disk, the copy is deleted.
    ring_start_cards: int = 1_000  # Links are not followed from an account that has more.
    export_page_rows: int = 5_000

    # Rules, alerts and rejected rows
    armed_rules: int = 500  # Live or in shadow.
    dismissals_per_commit: int = 2_000
    # A faulty sender must not fill the disk. An import's rejected rows are all kept.
    rejected_api_rows: int = 100_000

    # PostgreSQL
    host_probe_seconds: float = 5  # Between checks that a host still answers.
    host_answer_seconds: float = 5
    versions_read_seconds: float = 10
    # Under steady writes a healthy replica is always a moment behind, so it gets these pauses to catch up.
    replica_pause_seconds: tuple[float, ...] = (0, 0.002, 0.008, 0.04)
    replica_rest_seconds: float = 1  # One that is still behind is not tried again for this long.

    # The cache of answers
    memory_cache_bytes: int = 64 * 2**20
    redis_cache_bytes: int = 128 * 2**20
    redis_answer_seconds: float = 0.25  # A request waits no longer than this for Redis.

    # Subscriptions and webhooks
    subscriptions_per_key: int = 20_000
    live_queries_per_key: int = 200  # Identical ones count once.
    scoped_live_queries_per_key: int = 1_000  # Scopes share none, so each user who is looking needs one.
    # One user must not take the room of all the others whose tokens the same key mints.
    subscriptions_per_scope: int = 1_000
    live_queries_per_scope: int = 20
    live_query_seconds: float = 1  # The least time between two answers.
    quick_filter_seconds: float = 0.25  # An alert filter that takes longer is run as a report.
    notifier_poll_seconds: float = 0.25
    webhook_poll_seconds: float = 0.25

    # The identity provider
    provider_answer_seconds: float = 10
    provider_pause_seconds: float = 1  # The least time between two fetches of its signing keys.
    provider_refresh_seconds: float = 300  # The most.

    # Processors. Stripe waits two seconds for an answer. Lithic asks for one within three.
    stripe_deadline_seconds: float = 1.5
    lithic_deadline_seconds: float = 2.5
    processor_event_seconds: float = 10  # After this an event is refused, and so is sent again.

    # Clients
    ingest_bytes: int = 2**30
    ingest_lines: int = 2_000_000
    upload_bytes: int = 256 * 2**20  # A file sent to /import, and what it unpacks to. Both are in memory.
    uploads_at_once: int = 2
    upload_silence_seconds: float = 5  # The longest pause in the reply to an upload.
    sign_in_seconds: float = 10  # For a WebSocket's first message.
    silent_body_seconds: float = 30  # For the next part of a request or an export.
    stalled_socket_seconds: float = 60  # A client that reads nothing for this long is dropped.

    # Stopping a server
    drain_seconds: int = 20  # For requests to finish.
    pool_close_seconds: float = 5  # For connections to PostgreSQL to close, before they are cut.

    # Cases
    gathering_poll_seconds: float = 0.25
    gathered_per_commit: int = 500  # Alerts. Claims and notes wait for one such commit at most.
    gathering_wait_seconds: float = 10  # A request waits no longer than this for a backlog to be gathered.
    case_members: int = 1_000  # The cards and accounts that one case can take in.
    case_verdicts_per_commit: int = 200  # Closing a case holds the write lock for this many at a time.

    # Monitors
    monitors: int = 100
    monitor_poll_seconds: float = 1
    monitor_grace_seconds: float = 15  # A check waits this long for its window's last transactions.
    monitor_review_seconds: float = 900  # Between two looks for rows that came too late for their checks.
    monitor_cells: int = 5_000_000  # Totals of a key and a time, in one read.
    incidents_at_once: int = 10_000  # Open for one monitor, or found by one backtest.
