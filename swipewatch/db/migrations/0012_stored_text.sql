-- Text is normalised and masked more thoroughly than format 1 did it. That takes the secret key, so
-- ingest/upgrade.py rewrites what is stored, and then clears this flag.
ALTER TABLE store ADD text_outdated boolean NOT NULL DEFAULT true;
-- The transactions through this `seq` have digests of their text as format 1 read it.
ALTER TABLE store ADD upgraded_through bigint;
UPDATE store SET upgraded_through = arrivals;
ALTER TABLE store ALTER upgraded_through SET NOT NULL;

-- So that erasing a person finds the rows that have only their card.
ALTER TABLE rejected_rows ADD card text COLLATE "C";
