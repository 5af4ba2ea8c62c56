-- See domain/monitors.py. These tables are changed under the monitor lock, which decisions never take.

-- One row, whose row lock is the monitor lock.
CREATE TABLE monitoring (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    last_event bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 10);
INSERT INTO monitoring DEFAULT VALUES;

CREATE TABLE monitors (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    definition jsonb NOT NULL,
    saved_at timestamptz NOT NULL,
    saved_by text NOT NULL,
    retired_at timestamptz,
    first_check timestamptz NOT NULL,
    checked_through timestamptz NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    reviewed_at timestamptz NOT NULL,
    reviewed_arrivals bigint NOT NULL,
    reviewed_change bigint NOT NULL,
    problem text,
    failed_at timestamptz
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX monitors_current ON monitors (name) WHERE retired_at IS NULL;

CREATE TABLE incidents (
    -- The `seq` of the event that opened it.
    id bigint PRIMARY KEY,
    monitor_id bigint NOT NULL REFERENCES monitors,
    started_at timestamptz NOT NULL,
    ended_at timestamptz,
    worst_at timestamptz NOT NULL,
    off_at timestamptz NOT NULL,
    unsettled_at timestamptz NOT NULL,
    seq bigint NOT NULL,
    at timestamptz NOT NULL,
    severity float8 NOT NULL,
    value float8 NOT NULL,
    expected float8,
    threshold float8,
    deviation text NOT NULL,
    ending text,
    key text[] COLLATE "C" NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX incidents_age ON incidents (started_at, id);
CREATE INDEX incidents_of_monitor ON incidents (monitor_id, ended_at);

CREATE TABLE incident_events (
    seq bigint PRIMARY KEY,
    incident_id bigint NOT NULL REFERENCES incidents ON DELETE CASCADE,
    at timestamptz NOT NULL,
    type text NOT NULL
);
CREATE INDEX ON incident_events (incident_id);

ALTER TABLE webhooks ADD format text NOT NULL DEFAULT 'STANDARD';
