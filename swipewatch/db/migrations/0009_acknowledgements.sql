-- What a later file or a live sender was told is stored already. Undoing the import that first stored it
-- must leave it.
CREATE TABLE acknowledgements (
    -- Null for a live sender.
    import_id integer REFERENCES imports,
    -- 'TRANSACTION' for the row itself, or else the label or status that was sent again.
    repeated text NOT NULL,
    -- Of the transactions.
    seqs int8multirange NOT NULL
);
CREATE INDEX ON acknowledgements USING gist (seqs);

-- Imports of format 1 kept no acknowledgements, and derived ids from text that was not normalised.
ALTER TABLE imports ADD format_version integer NOT NULL DEFAULT 1;
ALTER TABLE imports ALTER format_version SET DEFAULT 2;

-- Each restore by `swipewatch restore`, with the last `seq` that its backup held.
CREATE TABLE restores (restored_at timestamptz NOT NULL, arrivals bigint NOT NULL);
