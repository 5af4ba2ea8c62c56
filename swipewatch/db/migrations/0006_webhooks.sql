CREATE TABLE webhooks (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    url text NOT NULL,
    outcomes outcome[] NOT NULL,
    rules text[] COLLATE "C",
    created_at timestamptz NOT NULL,
    -- With the deployment's secret key, this makes the signing secret.
    salt bytea NOT NULL,
    -- Every alert through this `seq` has been put in the outbox, or passed over.
    cursor bigint NOT NULL
);

-- The outbox. It holds no content: each attempt reads the transaction, so what is erased is never sent.
CREATE TABLE deliveries (
    seq bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    last_attempt_at timestamptz,
    next_attempt_at timestamptz DEFAULT now(),
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    webhook integer NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    attempts integer NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'PENDING' CHECK (state IN ('PENDING', 'DELIVERED', 'FAILED')),
    last_error text,
    PRIMARY KEY (webhook, seq)
);
CREATE INDEX deliveries_due ON deliveries (webhook, next_attempt_at, seq) WHERE state = 'PENDING';
CREATE INDEX deliveries_failed ON deliveries (webhook, seq) WHERE state = 'FAILED';
