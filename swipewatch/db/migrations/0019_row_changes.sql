-- Which stored transactions were changed or deleted lately, in the order of commit. The columnar copy follows it.
CREATE TABLE row_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Tells this entry from one that gets the same id after a restore.
    token uuid NOT NULL DEFAULT gen_random_uuid(),
    changed_at timestamptz NOT NULL DEFAULT now(),
    columns text[] NOT NULL DEFAULT '{}',  -- Empty if the rows were deleted.
    times timestamptz[] NOT NULL DEFAULT '{}',
    seqs bigint[] NOT NULL DEFAULT '{}'
);
INSERT INTO row_changes DEFAULT VALUES;
