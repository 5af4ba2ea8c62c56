-- Learned from a processor's events, for its later requests that name only the card.
CREATE TABLE card_accounts (
    card text COLLATE "C" PRIMARY KEY,
    account text COLLATE "C" NOT NULL
);
CREATE INDEX ON card_accounts (account);
