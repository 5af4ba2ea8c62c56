ALTER TYPE outcome ADD VALUE 'CHALLENGE' AFTER 'ALLOW';

ALTER TABLE rule_versions
    ADD description text,
    ADD response_code text,
    ADD silent boolean NOT NULL DEFAULT false;

-- The attributes that an account had before each change to them. See db/history/accounts.py.
CREATE TABLE account_changes (
    id bigint GENERATED ALWAYS AS IDENTITY,
    -- The last `seq` that had been given out, so the change held for all later transactions.
    arrivals bigint NOT NULL,
    changed_at timestamptz NOT NULL,
    -- The import that had written `previous`, unless a mutation had.
    import_id integer,
    account text COLLATE "C" NOT NULL,
    previous jsonb,
    PRIMARY KEY (account, id)
);
