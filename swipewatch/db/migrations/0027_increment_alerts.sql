-- An increment's alert has the increment's `seq`, and its transaction's here. Any other has null.
ALTER TABLE alerts ADD transaction_seq bigint;
CREATE INDEX alerts_of_increments ON alerts (transaction_seq) WHERE transaction_seq IS NOT NULL;
