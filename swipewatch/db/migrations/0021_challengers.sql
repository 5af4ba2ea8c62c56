ALTER TABLE transactions
    ADD model_id integer,
    ADD challenger_id integer,
    ADD challenger_score double precision,
    -- See domain/drift.py.
    ADD drift_marks bigint;
ALTER TABLE adjustments ADD model_id integer;

-- The model that scores in shadow. It has one row at most.
CREATE TABLE challenger (model_id integer NOT NULL REFERENCES models);
CREATE UNIQUE INDEX ON challenger ((true));
