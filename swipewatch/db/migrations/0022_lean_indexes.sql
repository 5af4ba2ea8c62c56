-- The columnar copy serves searches and orders, so a new row need not pay for these.
DROP INDEX transactions_amount, transactions_risk_score, transactions_currency, transactions_status,
    transactions_network, transactions_category, transactions_type, transactions_location, transactions_last4,
    transactions_words, transactions_tags, transactions_stretches, transactions_bin, transactions_card,
    transactions_merchant;
-- A hash takes a third of the room of a text. See `db.sql.is_key`.
CREATE INDEX transactions_card ON transactions (hashtext(card), occurred_at, seq);
CREATE INDEX transactions_merchant ON transactions (hashtext(merchant), occurred_at, seq);
ANALYZE transactions;

-- The processes that may go on deciding by the old rules while they read the history that new ones need.
CREATE UNLOGGED TABLE deciders (
    id uuid PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    holds bigint NOT NULL  -- It decides by every change up to this version.
);
