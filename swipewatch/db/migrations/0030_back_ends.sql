-- See db/admin/backends.py. A database can have an extension that its store doesn't use.
ALTER TABLE store ADD backend text NOT NULL DEFAULT 'stock', DROP timescale;

-- Citus places an adjustment by this column, so it can't be null. One that waits for its transaction has 0.
UPDATE adjustments SET transaction_seq = 0 WHERE transaction_seq IS NULL;
ALTER TABLE adjustments ALTER transaction_seq SET NOT NULL;
DROP INDEX adjustments_applied;
CREATE INDEX adjustments_applied ON adjustments (transaction_occurred_at, transaction_seq);

-- The strings that a JSON path finds. Citus can't run this as a sub-select within another.
CREATE FUNCTION strings_at(document jsonb, path jsonpath) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT found #>> '{}' FROM jsonb_path_query(document, path, '{}', true) AS found
    WHERE jsonb_typeof(found) = 'string'
);

-- Unicode's lower case, whatever the text's collation. Written in a query, it would lose its COLLATE on the way
-- to a Citus worker. So would a function in SQL, which is inlined.
CREATE FUNCTION lower_case(text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
AS 'BEGIN RETURN lower($1 COLLATE pg_c_utf8); END';
