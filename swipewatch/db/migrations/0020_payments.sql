-- These are null where they equal their defaults, so an ordinary row doesn't grow. See domain/amounts.py.
ALTER TABLE transactions
    ADD unconverted boolean,
    ADD billing_amount numeric(18, 4),
    ADD billing_rate numeric,
    ADD net_amount numeric(18, 4),
    ADD chargeback_total numeric(18, 4),
    ADD billing_net_amount numeric(18, 4),
    ADD billing_chargeback_total numeric(18, 4),
    ADD decline_reason text COLLATE "C",
    ADD three_d_secure text COLLATE "C";
-- The rows that wait for a rate.
CREATE INDEX transactions_unconverted ON transactions (currency, occurred_at, seq) WHERE unconverted;

-- The currency of billing amounts. db/admin/currency.py sets it from the settings.
ALTER TABLE store ADD currency text COLLATE "C";

CREATE TABLE rates (
    id text COLLATE "C" PRIMARY KEY,
    currency text COLLATE "C" NOT NULL,
    start timestamptz NOT NULL,
    rate numeric NOT NULL,
    import_id integer
);
CREATE INDEX ON rates (currency, start) INCLUDE (rate);

-- The rates that an undo has removed, until it has converted their transactions again.
CREATE TABLE withdrawn_rates (
    import_id integer NOT NULL REFERENCES imports,
    currency text COLLATE "C" NOT NULL,
    start timestamptz NOT NULL,
    rate numeric NOT NULL
);

-- What a field held before it was changed, as `status_changes` has it for the status.
CREATE TABLE field_changes (
    seq bigint PRIMARY KEY,
    transaction_seq bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    import_id integer,
    field text NOT NULL,
    previous text COLLATE "C"
);
CREATE INDEX ON field_changes (occurred_at, transaction_seq);
CREATE INDEX ON field_changes (import_id, seq) WHERE import_id IS NOT NULL;

-- See domain/adjustments.py. The first three are null while an adjustment waits for its transaction.
CREATE TABLE adjustments (
    seq bigint,
    transaction_seq bigint,
    transaction_occurred_at timestamptz,
    occurred_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    verdict_seq bigint,
    outcome outcome,
    imported boolean NOT NULL,
    id text COLLATE "C" PRIMARY KEY,
    transaction_id text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    amount numeric(18, 4) NOT NULL,
    reason text,
    currency text,
    import_ids integer[],
    score double precision,
    rules text[] COLLATE "C",
    explanation jsonb
);
CREATE INDEX adjustments_arrivals ON adjustments (seq) WHERE seq IS NOT NULL;
CREATE INDEX adjustments_applied ON adjustments (transaction_occurred_at, transaction_seq)
    WHERE transaction_seq IS NOT NULL;
CREATE INDEX adjustments_hits ON adjustments USING gin (rules) WITH (fastupdate = off) WHERE rules IS NOT NULL;
CREATE INDEX adjustments_waiting ON adjustments (transaction_id) WHERE seq IS NULL;
