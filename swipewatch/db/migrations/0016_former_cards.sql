-- Format 1 hashed all the digits of a text such as "3782 822463 10005 1227", expiry or padding included. These
-- are the ids that may be such hashes. Each is corrected when its text is next sent: see db/write/former_cards.py.
CREATE TABLE former_cards (id text COLLATE "C" PRIMARY KEY);

INSERT INTO former_cards
SELECT card FROM transactions WHERE card_length > 16 OR (card_length IS NOT NULL AND bin LIKE '0%')
UNION SELECT key FROM list_items WHERE key ~ '^card_[a-s]{24}$' AND (length(value) > 16 OR value LIKE '0%')
UNION SELECT (regexp_matches(condition, 'card_[a-s]{24}', 'g'))[1] FROM rule_versions;
