-- A case that has members is a ring's, and has no account or card of its own.
ALTER TABLE cases ADD member_count integer NOT NULL DEFAULT 0;

CREATE TABLE case_members (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    case_id bigint NOT NULL REFERENCES cases ON DELETE CASCADE,
    -- The event that last added it. A member of two unclosed cases belongs to the one that added it last.
    joined bigint NOT NULL,
    card text COLLATE "C",
    account text COLLATE "C",
    CHECK (num_nonnulls(card, account) = 1)
);
CREATE INDEX ON case_members (case_id, id);
CREATE INDEX ON case_members (card) WHERE card IS NOT NULL;
CREATE INDEX ON case_members (account) WHERE account IS NOT NULL;

-- Those who were taken out again. The case's notes may still tell of them, so an erasure has to find it.
CREATE TABLE former_members (
    case_id bigint NOT NULL REFERENCES cases ON DELETE CASCADE,
    card text COLLATE "C",
    account text COLLATE "C"
);
CREATE INDEX ON former_members (case_id);
