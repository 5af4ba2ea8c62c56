CREATE TYPE status AS ENUM ('APPROVED', 'DECLINED');
CREATE TYPE label AS ENUM ('FRAUD', 'LEGITIMATE');
CREATE TYPE outcome AS ENUM ('ALLOW', 'REVIEW', 'BLOCK');

-- One row, changed only under the write lock.
CREATE TABLE store (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    -- A digest under the secret key, by which a start with another key is refused.
    key_check bytea,
    -- Goes up with every write.
    version bigint NOT NULL DEFAULT 0,
    -- For each topic that is not a transaction ("rules", "keys"), the version that last changed it.
    topics jsonb NOT NULL DEFAULT '{}',
    -- The last `seq` handed out. Transactions, and changes of status and label, share the count.
    arrivals bigint NOT NULL DEFAULT 0,
    -- No transaction has ever occurred outside these two.
    earliest timestamptz,
    latest timestamptz,
    -- Rollups hold only buckets that end by this time, so a row after it leaves none of them stale.
    horizon timestamptz NOT NULL DEFAULT date_trunc('minute', now()),
    -- Retention has dropped the raw rows before this time.
    kept_from timestamptz NOT NULL DEFAULT 'epoch'
) WITH (fillfactor = 10);
INSERT INTO store DEFAULT VALUES;

-- The version that last changed a transaction of each UTC day.
CREATE TABLE day_versions (
    day date PRIMARY KEY,
    version bigint NOT NULL
) WITH (fillfactor = 50);

-- Fixed-width columns come first, to waste no padding. Text is in the "C" collation: it sorts by code
-- point, as the API promises, whatever the server's locale.
CREATE TABLE transactions (
    seq bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    labelled_at timestamptz,
    latitude double precision,
    longitude double precision,
    risk_score double precision,
    score double precision,
    status status,
    label label,
    outcome outcome,
    import_id integer,
    card_length smallint,
    id text COLLATE "C" NOT NULL,
    amount numeric(18, 4) NOT NULL,
    currency text COLLATE "C" NOT NULL,
    card text COLLATE "C",
    bin text COLLATE "C",
    last4 text COLLATE "C",
    network text COLLATE "C",
    account text COLLATE "C",
    merchant text COLLATE "C",
    category text COLLATE "C",
    type text COLLATE "C",
    location text COLLATE "C",
    words tsvector,
    tags text[] COLLATE "C",
    rules text[] COLLATE "C",
    notes text,
    items jsonb,
    attributes jsonb,
    explanation jsonb,
    PRIMARY KEY (occurred_at, seq)
);

-- No rollup may hold an identity, which would outlive erasure. These two count cards and accounts by
-- themselves, without the table, so they have the rows with none too.
CREATE INDEX transactions_card ON transactions (card, occurred_at, seq);
CREATE INDEX transactions_account ON transactions (account, occurred_at, seq);
CREATE INDEX transactions_merchant ON transactions (merchant, occurred_at, seq) WHERE merchant IS NOT NULL;
-- An index on an expression is not partial, or the planner would ignore its statistics.
CREATE INDEX transactions_bin ON transactions (left(bin, 6), occurred_at, seq);
CREATE INDEX transactions_amount ON transactions (amount);
CREATE INDEX transactions_risk_score ON transactions (risk_score DESC NULLS LAST, seq DESC);
CREATE INDEX transactions_labelled ON transactions (labelled_at) WHERE labelled_at IS NOT NULL;
-- These find a rare value; a common one is found sooner in time order. Equal keys are stored once, so
-- each costs about 7 bytes a row.
CREATE INDEX transactions_currency ON transactions (currency);
CREATE INDEX transactions_status ON transactions (status) WHERE status IS NOT NULL;
CREATE INDEX transactions_network ON transactions (network) WHERE network IS NOT NULL;
CREATE INDEX transactions_category ON transactions (category) WHERE category IS NOT NULL;
CREATE INDEX transactions_type ON transactions (type) WHERE type IS NOT NULL;
CREATE INDEX transactions_location ON transactions (location) WHERE location IS NOT NULL;
-- The week comes first only so that new rows go to few pages. PostgreSQL 18 skips from week to week.
CREATE INDEX transactions_last4 ON transactions (date_bin('7 days', occurred_at, 'epoch'), last4)
    WHERE last4 IS NOT NULL;
-- Every search reads a GIN index's whole pending list, so it is kept short.
CREATE INDEX transactions_words ON transactions USING gin (words) WITH (gin_pending_list_limit = 512);
CREATE INDEX transactions_tags ON transactions USING gin (tags)
    WITH (gin_pending_list_limit = 128) WHERE tags IS NOT NULL;
CREATE INDEX transactions_rules ON transactions USING gin (rules)
    WITH (gin_pending_list_limit = 128) WHERE rules IS NOT NULL;
-- Keeps any of the above to a stretch of time, before a row is fetched.
CREATE INDEX transactions_stretches ON transactions USING brin (occurred_at)
    WITH (pages_per_range = 256, autosummarize = on);
CREATE INDEX transactions_flagged ON transactions (occurred_at, seq) WHERE outcome IN ('REVIEW', 'BLOCK');
CREATE INDEX transactions_legitimate ON transactions (occurred_at, seq) WHERE label = 'LEGITIMATE';
-- Fraud is rare, so this index can afford every column that a rollup has: it serves as the fraud
-- rollup of each merchant, BIN and category.
CREATE INDEX transactions_fraud ON transactions (occurred_at, seq)
    INCLUDE (labelled_at, amount, currency, status, outcome, merchant, bin, network, category, type, card)
    WHERE label = 'FRAUD';

-- Every id ever recorded. A hypertable's unique index must hold the time column, so it can't do this.
CREATE TABLE ledger (
    seq bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    -- A keyed digest of the content as first sent.
    digest bigint NOT NULL,
    id text COLLATE "C" PRIMARY KEY
);

-- `transactions` holds today's status and label. These two say what stood before, and until when.
CREATE TABLE status_changes (
    seq bigint PRIMARY KEY,
    transaction_seq bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,
    previous status,
    status status NOT NULL
);
CREATE INDEX ON status_changes (occurred_at, transaction_seq);

CREATE TABLE label_changes (
    seq bigint PRIMARY KEY,
    transaction_seq bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    known_at timestamptz NOT NULL,
    previous_known_at timestamptz,
    previous label,
    label label,
    author text,
    note text
);
CREATE INDEX ON label_changes (occurred_at, transaction_seq);

-- Where a rollup may differ from the rows. Marks are only ever added, and deleted by id.
CREATE TABLE stale (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    rollup text NOT NULL,
    spans tstzmultirange NOT NULL
);

-- The definition that each rollup was built from.
CREATE TABLE rollups (
    name text PRIMARY KEY,
    definition text NOT NULL
);

-- Which process runs each background job. Rows, unlike session locks, survive PgBouncer.
CREATE TABLE leases (
    name text PRIMARY KEY,
    holder uuid NOT NULL,
    expires_at timestamptz NOT NULL
);
