-- A model never changes once it is stored, and holds no id of a card, account or transaction.
CREATE TABLE models (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A `domain.models.Model`, but for its id.
    description jsonb NOT NULL,
    -- LightGBM's own text format.
    trees text NOT NULL,
    -- The scores and labels of the held-out days, from which the report answers for any threshold.
    held_out bytea NOT NULL
);

-- A stack: the last row names the active model, or none. A rollback deletes it.
CREATE TABLE model_activations (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    model_id integer REFERENCES models
);

CREATE TABLE trainings (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A `domain.models.Recipe`.
    recipe jsonb NOT NULL,
    requested_at timestamptz NOT NULL,
    state text NOT NULL DEFAULT 'QUEUED',
    progress double precision NOT NULL DEFAULT 0,
    message text NOT NULL DEFAULT 'waiting for a server',
    model_id integer REFERENCES models
);
CREATE UNIQUE INDEX trainings_one_at_a_time ON trainings ((true)) WHERE state IN ('QUEUED', 'RUNNING');
