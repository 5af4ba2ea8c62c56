-- Keyed hashes of every card or account that a rejected row may tell of, so that erasure finds the row even where
-- the number itself is masked. Null for a row of format 1, which kept none.
ALTER TABLE rejected_rows RENAME card TO mentions;
ALTER TABLE rejected_rows ALTER mentions TYPE text[] COLLATE "C"
    USING CASE WHEN mentions IS NOT NULL THEN ARRAY[mentions] END;
