CREATE TABLE imports (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    state text NOT NULL DEFAULT 'UNFINISHED',
    source text NOT NULL,
    format text NOT NULL,
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    undone_at timestamptz,
    mapping jsonb NOT NULL,
    dropped_columns text[] NOT NULL,
    recorded bigint NOT NULL DEFAULT 0,
    duplicates bigint NOT NULL DEFAULT 0,
    rejected bigint NOT NULL DEFAULT 0,
    skipped bigint NOT NULL DEFAULT 0,
    -- When the first and the last of its transactions occurred.
    earliest timestamptz,
    latest timestamptz,
    -- The same file, read the same way, has the same fingerprint: so a second run takes over the first's record.
    fingerprint bytea NOT NULL,
    -- The `seq`s that it took, for transactions and for changes of status and label.
    arrivals int8multirange NOT NULL DEFAULT '{}'
);

CREATE TABLE rejected_rows (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    rejected_at timestamptz NOT NULL DEFAULT now(),
    line bigint NOT NULL,
    -- Null for a row that came through the API.
    import_id integer REFERENCES imports,
    source text NOT NULL,
    account text COLLATE "C",
    errors jsonb NOT NULL,
    content jsonb,
    text text
);
CREATE INDEX ON rejected_rows (import_id, id);

-- In these three, `import_id` is the import that last wrote the row, and null after a mutation.
CREATE TABLE accounts (
    id text COLLATE "C" PRIMARY KEY,
    name text,
    attributes jsonb,
    import_id integer,
    -- The name, as `domain.words` has it.
    words text COLLATE "C"
);
CREATE INDEX ON accounts USING gin (array_to_tsvector(string_to_array(rtrim(words), ' ')));

CREATE TABLE categories (
    id text COLLATE "C" PRIMARY KEY,
    name text,
    description text,
    codes text[] COLLATE "C",
    import_id integer
);
CREATE INDEX ON categories USING gin (codes) WITH (fastupdate = off);

CREATE TABLE recurring_payments (
    id text COLLATE "C" PRIMARY KEY,
    account text COLLATE "C" NOT NULL,
    amount numeric(18, 4) NOT NULL,
    currency text COLLATE "C" NOT NULL,
    start timestamptz NOT NULL,
    "end" timestamptz,
    category text COLLATE "C",
    merchant text COLLATE "C",
    import_id integer
);
CREATE INDEX ON recurring_payments (account, id);
CREATE INDEX ON recurring_payments (merchant, id);

-- A row of one of those three as it was before an import changed it, for undo.
CREATE TABLE replaced_rows (
    import_id integer NOT NULL REFERENCES imports,
    id text COLLATE "C" NOT NULL,
    previous jsonb NOT NULL,
    PRIMARY KEY (import_id, id)
);
