-- Every write asks the first question, and every request the second, in statements that otherwise read only the
-- coordinator's own tables. As sub-selects, they would make Citus plan those statements anew each time.

-- Whether any adjustment has come before its transaction.
CREATE FUNCTION adjustments_wait() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM FROM adjustments WHERE seq IS NULL AND transaction_seq = 0 LIMIT 1;
    RETURN found;
END
$$;

CREATE FUNCTION last_alert_seq() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(max(seq), 0) FROM alerts);
END
$$;
