-- See domain/cases.py. These tables are changed under a lock of their own, which decisions never take.
-- They start empty: the first server gathers the alerts that are open, as it does each new one.

-- One row.
CREATE TABLE casework (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- Every open alert through this `seq` has been given a case.
    gathered_through bigint NOT NULL DEFAULT 0,
    last_case bigint NOT NULL DEFAULT 0,
    last_event bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 10);
INSERT INTO casework DEFAULT VALUES;

-- Alerts that were labelled, dismissed or reopened, until their cases have followed. Rows are added under the
-- write lock, so ids are in the order of commit.
CREATE TABLE alert_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seq bigint NOT NULL
);

CREATE TABLE cases (
    id bigint PRIMARY KEY,
    version bigint NOT NULL,
    opened_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    snoozed_until timestamptz,
    closed_at timestamptz,
    alert_count integer NOT NULL,
    open_alert_count integer NOT NULL,
    label label,
    priority smallint NOT NULL,
    priority_chosen boolean NOT NULL,
    state text NOT NULL CHECK (state IN ('OPEN', 'SNOOZED', 'CLOSED')),
    account text COLLATE "C",
    card text COLLATE "C",
    assignee text COLLATE "C",
    closed_by text COLLATE "C",
    rules text[] COLLATE "C" NOT NULL
);
-- Nulls differ from each other, so these allow any number of closed cases for a subject, and one other.
CREATE UNIQUE INDEX cases_account ON cases (account, nullif(state = 'CLOSED', true)) WHERE account IS NOT NULL;
CREATE UNIQUE INDEX cases_card ON cases (card, nullif(state = 'CLOSED', true)) WHERE card IS NOT NULL;
CREATE INDEX cases_urgency ON cases (state, priority, due_at, id);
CREATE INDEX cases_age ON cases (state, opened_at, id);
CREATE INDEX cases_unassigned ON cases (priority, due_at, id) WHERE state = 'OPEN' AND assignee IS NULL;
CREATE INDEX cases_assigned ON cases (assignee, state) WHERE assignee IS NOT NULL;
CREATE INDEX cases_snoozed ON cases (snoozed_until) WHERE state = 'SNOOZED';
CREATE INDEX cases_closed ON cases (closed_at, id) WHERE state = 'CLOSED';

CREATE TABLE case_alerts (
    seq bigint PRIMARY KEY,
    occurred_at timestamptz NOT NULL,
    case_id bigint NOT NULL,
    joined bigint NOT NULL,
    closed_with bigint,
    label label,
    state text NOT NULL,
    amount numeric(18, 4) NOT NULL,
    currency text COLLATE "C" NOT NULL,
    rules text[] COLLATE "C" NOT NULL
);
CREATE INDEX ON case_alerts (case_id, seq);
CREATE INDEX ON case_alerts (occurred_at);

-- The timelines. A row changes only when erasure clears its note, and goes only with its case.
CREATE TABLE case_events (
    seq bigint PRIMARY KEY,
    case_id bigint NOT NULL,
    at timestamptz NOT NULL,
    alert_seq bigint,
    moved_to bigint,
    until timestamptz,
    label label,
    priority smallint,
    type text NOT NULL,
    author text,
    note text,
    assignee text,
    list text,
    field text,
    rule text
);
CREATE INDEX ON case_events (case_id, seq);

-- Everyone who has worked on a case. People who sign in with a token have no key to be listed by.
CREATE TABLE caseworkers (name text COLLATE "C" PRIMARY KEY);

-- Changed under the write lock too, since decisions read it.
CREATE TABLE exemptions (
    rule text COLLATE "C" NOT NULL,
    card text COLLATE "C" NOT NULL,
    expires_at timestamptz NOT NULL,
    granted_by text NOT NULL,
    case_id bigint REFERENCES cases ON DELETE SET NULL,
    -- The store's version when it last changed, so that a process reads only what is new to it.
    version bigint NOT NULL,
    PRIMARY KEY (rule, card)
);
CREATE INDEX ON exemptions (version);
CREATE INDEX ON exemptions (case_id);

-- Webhooks follow any stream of domain/events.py. Those that exist go on with alerts alone.
ALTER TABLE webhooks ADD events text[] NOT NULL DEFAULT '{alert.raised}';
CREATE TABLE webhook_cursors (
    webhook integer NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    stream text NOT NULL,
    -- Every event through this `seq` has been put in the outbox, or passed over.
    seq bigint NOT NULL,
    PRIMARY KEY (webhook, stream)
);
INSERT INTO webhook_cursors SELECT id, 'alerts', cursor FROM webhooks;
ALTER TABLE webhooks DROP cursor;

-- A delivery's `seq` becomes its own place in the outbox, and `event_seq` names its event.
ALTER TABLE deliveries
    ADD type text NOT NULL DEFAULT 'alert.raised', ADD event_seq bigint, ADD alert_seq bigint, DROP occurred_at;
UPDATE deliveries SET event_seq = seq, alert_seq = seq;
ALTER TABLE deliveries
    ALTER type DROP DEFAULT, ALTER event_seq SET NOT NULL, ALTER seq ADD GENERATED ALWAYS AS IDENTITY;
SELECT setval(pg_get_serial_sequence('deliveries', 'seq'), max(seq)) FROM deliveries;
CREATE UNIQUE INDEX deliveries_once ON deliveries (webhook, type, event_seq);
