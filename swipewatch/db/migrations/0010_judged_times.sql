-- The time at which windows see a live transaction, where that is not its `occurred_at`.
-- See detect/windows/judged_times.py.
ALTER TABLE transactions ADD judged_at timestamptz;
CREATE INDEX ON transactions (judged_at, occurred_at) WHERE judged_at IS NOT NULL;
ALTER TABLE store ADD latest_judged timestamptz NOT NULL DEFAULT 'epoch';

-- The trees that never saw a model's held-out days, so that a backtest can score those days fairly, and for
-- each of the model's features its place among those trees' inputs.
ALTER TABLE models ADD trial_trees text, ADD trial_inputs integer[];
