-- True for a label from a file that did not say when it became known. See domain/verdicts.py.
ALTER TABLE verdicts ADD undated boolean NOT NULL DEFAULT false;

-- An undated LEGITIMATE gives way to any later label. Where format 1 let one overrule another label, it keeps
-- its rank, so that no transaction's label changes.
UPDATE verdicts AS v SET undated = true, ranked_at = 'epoch' FROM imports AS i
WHERE i.id = v.import_id AND v.label = 'LEGITIMATE'
    AND NOT jsonb_path_exists(i.mapping, '$[*].field ? (@ == "knownAt" || @ == "labelledAt")')
    AND NOT EXISTS (
        SELECT FROM verdicts AS other
        WHERE other.transaction_seq = v.transaction_seq AND other.ranked_at IS NOT NULL
            AND other.label IS DISTINCT FROM 'LEGITIMATE'
    );

-- The ids that `--equal-rows same` added to stored transactions, with everyone who has sent a row under one.
-- Such an id stays in the ledger until the last of these imports is undone.
CREATE TABLE added_ids (
    id text COLLATE "C" NOT NULL,
    -- Null for a live sender.
    import_id integer REFERENCES imports,
    UNIQUE NULLS NOT DISTINCT (id, import_id)
);
CREATE INDEX ON added_ids (import_id);
