-- A rule is its latest version.
CREATE TABLE rule_versions (
    name text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    condition text NOT NULL,
    action outcome NOT NULL,
    mode text NOT NULL CHECK (mode IN ('LIVE', 'SHADOW', 'OFF')),
    priority integer NOT NULL,
    saved_at timestamptz NOT NULL,
    saved_by text NOT NULL,
    deleted boolean NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE lists (
    name text COLLATE "C" PRIMARY KEY,
    -- The store's version when its items last changed.
    version bigint NOT NULL,
    saved_at timestamptz NOT NULL,
    saved_by text NOT NULL
);

-- See domain/lists.py. With no foreign key, which would be checked a million times for a large list.
CREATE TABLE list_items (
    added_at timestamptz NOT NULL,
    expires_at timestamptz,
    list text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    value text NOT NULL,
    number_key text COLLATE "C",
    PRIMARY KEY (list, key)
);
CREATE INDEX ON list_items (list, number_key) WHERE number_key IS NOT NULL;
CREATE INDEX ON list_items (list, expires_at) WHERE expires_at IS NOT NULL;

-- A filter is read without the database at hand, and a misspelt list must not pass for an empty one.
CREATE FUNCTION require_list(wanted text) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM lists WHERE name = wanted) THEN
        RAISE 'unknown list "%"', wanted;
    END IF;
    RETURN true;
END
$$;

-- One for each transaction decided REVIEW or BLOCK, under that transaction's key.
CREATE TABLE alerts (
    seq bigint PRIMARY KEY,
    occurred_at timestamptz NOT NULL,
    resolved_at timestamptz,
    state text NOT NULL DEFAULT 'OPEN' CHECK (state IN ('OPEN', 'RESOLVED', 'DISMISSED')),
    resolved_by text,
    note text
);
CREATE INDEX ON alerts (state, seq) INCLUDE (occurred_at);

-- How a process finds the transactions that others have stored since it last held the write lock.
CREATE INDEX ledger_arrivals ON ledger (seq);
-- How it finds what was known of a row's label before.
CREATE INDEX label_changes_of_fraud ON label_changes (transaction_seq) WHERE label = 'FRAUD' OR previous = 'FRAUD';
