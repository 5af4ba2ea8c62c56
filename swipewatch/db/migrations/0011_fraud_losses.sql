-- `fraud_loss` was summed wrongly. It moves to rollups of its own, and the others keep their totals, which
-- retention may have made impossible to rebuild. On TimescaleDB the old column stays in the view, unread.
UPDATE rollups SET definition = regexp_replace(definition, ', sum\([^,]* AS fraud_loss', '')
WHERE name IN ('fraud_by_hour', 'fraud_by_day');
DO $$ BEGIN
    IF (SELECT relkind FROM pg_class WHERE oid = to_regclass('fraud_by_hour')) = 'r' THEN
        ALTER TABLE fraud_by_hour DROP fraud_loss;
        ALTER TABLE fraud_by_day DROP fraud_loss;
    END IF;
END $$;

-- A rollup that was added after retention had dropped rows holds nothing from before this time.
ALTER TABLE rollups ADD complete_from timestamptz NOT NULL DEFAULT 'epoch';
