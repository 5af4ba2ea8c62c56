-- Whether the transactions are a TimescaleDB hypertable. A database can have the extension without this.
ALTER TABLE store ADD COLUMN timescale boolean NOT NULL DEFAULT false;

ALTER TABLE webhooks
    -- When the receiver answered 410 Gone. Nothing is queued or sent while this is set.
    ADD COLUMN disabled_at timestamptz,
    -- The receiver is overloaded, and is not called before this time.
    ADD COLUMN paused_until timestamptz,
    -- The salts of secrets that were rotated out, newest first. They still sign until `old_secrets_until`.
    ADD COLUMN old_salts bytea[] NOT NULL DEFAULT '{}',
    ADD COLUMN old_secrets_until timestamptz;
