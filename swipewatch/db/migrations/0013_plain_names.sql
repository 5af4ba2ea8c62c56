-- Rollups hold only the buckets that end by the watermark.
ALTER TABLE store RENAME horizon TO watermark;

DROP INDEX accounts_array_to_tsvector_idx;
ALTER TABLE accounts ALTER words TYPE tsvector USING array_to_tsvector(string_to_array(rtrim(words), ' '));
CREATE INDEX ON accounts USING gin (words);
