-- A transaction's label becomes the outcome of a history of verdicts, which is only ever added to.
-- See domain/verdicts.py.
ALTER TABLE label_changes RENAME TO verdicts;
ALTER TABLE verdicts
    -- Orders a transaction's verdicts: the last stands. Null for a note that says nothing of the label.
    ADD ranked_at timestamptz,
    ADD recorded_at timestamptz,
    -- The import that it rests on. Null if a person or a live sender gave it.
    ADD import_id integer,
    -- The `seq` at which its author undid it.
    ADD undone_seq bigint;
ALTER TABLE status_changes ADD import_id integer;
-- Whether an imported label came with the time at which it became known, or that time was assumed.
ALTER TABLE transactions ADD label_dated boolean;

UPDATE verdicts AS v SET import_id = i.id FROM imports AS i WHERE v.seq <@ i.arrivals;
UPDATE status_changes AS c SET import_id = i.id FROM imports AS i WHERE c.seq <@ i.arrivals;

-- The label that came with a transaction is the first verdict of its history, under the transaction's `seq`.
INSERT INTO verdicts (seq, transaction_seq, occurred_at, known_at, label, import_id, author)
SELECT transaction_seq, transaction_seq, occurred_at, previous_known_at, previous, i.id, 'import ' || i.id
FROM (SELECT DISTINCT ON (transaction_seq) * FROM verdicts ORDER BY transaction_seq, seq) AS first
LEFT JOIN imports AS i ON transaction_seq <@ i.arrivals
WHERE previous IS NOT NULL;

-- Until now the verdict that arrived last stood. These ranks keep every label as it is.
UPDATE verdicts AS v SET ranked_at = ranked.at, recorded_at = ranked.at
FROM (
    SELECT seq, max(least(known_at, now())) OVER (PARTITION BY transaction_seq ORDER BY seq) AS at FROM verdicts
) AS ranked
WHERE v.seq = ranked.seq;
UPDATE verdicts AS v SET recorded_at = a.resolved_at FROM alerts AS a
WHERE a.seq = v.transaction_seq AND a.state = 'RESOLVED' AND a.resolved_by = v.author;

ALTER TABLE verdicts DROP previous, DROP previous_known_at, ALTER recorded_at SET NOT NULL;

-- A note on an open alert was kept nowhere else.
WITH noted AS (
    INSERT INTO verdicts (seq, transaction_seq, occurred_at, known_at, recorded_at, note)
    SELECT arrivals + row_number() OVER (ORDER BY a.seq), a.seq, a.occurred_at, now(), now(), a.note
    FROM alerts AS a, store
    WHERE a.state = 'OPEN' AND a.note IS NOT NULL AND NOT EXISTS (
        SELECT FROM verdicts AS v WHERE (v.occurred_at, v.transaction_seq, v.note) = (a.occurred_at, a.seq, a.note)
    )
    RETURNING 1
)
UPDATE store SET arrivals = arrivals + (SELECT count(*) FROM noted);

CREATE INDEX ON verdicts (transaction_seq);
CREATE INDEX ON verdicts (undone_seq) WHERE undone_seq IS NOT NULL;
CREATE INDEX ON verdicts (import_id, seq) WHERE import_id IS NOT NULL;
CREATE INDEX ON status_changes (import_id, seq) WHERE import_id IS NOT NULL;

-- An alert's state follows from its verdicts and its dismissal, so the dismissal is kept when a label covers it.
ALTER TABLE alerts ADD dismissed_at timestamptz, ADD dismissed_by text, ADD dismissal_note text;
UPDATE alerts SET dismissed_at = resolved_at, dismissed_by = resolved_by, dismissal_note = note
WHERE state = 'DISMISSED';
