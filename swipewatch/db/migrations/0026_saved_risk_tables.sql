-- Risk tables that rules read. Their filters are not kept, since a filter may name a person.
CREATE TABLE risk_tables (
    name text COLLATE "C" PRIMARY KEY,
    -- A `domain.risk.SavedRiskTable`.
    description jsonb NOT NULL
);

CREATE TABLE risk_table_entries (
    name text COLLATE "C" REFERENCES risk_tables ON DELETE CASCADE,
    -- "=" and the value, or else nothing, which stands for a missing value.
    key text COLLATE "C",
    risk double precision NOT NULL,
    PRIMARY KEY (name, key)
);

-- The risk tables of a model's trial, which have not seen the held-out days: see `domain.models.Trial`.
ALTER TABLE models ADD trial_risks jsonb NOT NULL DEFAULT '{}';
