-- name: get_record
SELECT expires_us - {now_us}, content FROM onelock_results_v1 WHERE name = $1 AND {check_writable};

-- name: put_record
INSERT INTO onelock_results_v1 VALUES ($1, $2, {now_us} + $3)
    ON CONFLICT (name) DO UPDATE SET content = excluded.content, expires_us = excluded.expires_us;

-- name: put_record_if_held
-- The lease's row stays locked to the commit, so the next holder finds the record.
WITH hold AS (SELECT FROM onelock_leases_v1
               WHERE name = $1 AND slot = '' AND owner = $4 AND token = $5 AND expires_us > {now_us} FOR SHARE),
     deleted AS (DELETE FROM onelock_results_v1 USING hold WHERE name = $1 AND $3 = 0),
     put AS (INSERT INTO onelock_results_v1 SELECT $1, $2, {now_us} + $3 FROM hold WHERE $3 > 0
                 ON CONFLICT (name) DO UPDATE SET content = excluded.content, expires_us = excluded.expires_us)
SELECT count(*) FROM hold;

-- name: forget_record
DELETE FROM onelock_results_v1 WHERE name = $1 RETURNING (expires_us > {now_us})::int;

-- name: delete_expired_records
WITH deleted AS (DELETE FROM onelock_results_v1
                  WHERE name = ANY (ARRAY(SELECT name FROM onelock_results_v1 WHERE expires_us <= (SELECT {now_us})
                                           ORDER BY expires_us LIMIT $1 FOR UPDATE SKIP LOCKED))
                 RETURNING 1)
SELECT count(*) FROM deleted;

-- name: read_clock
SELECT {now_us} WHERE {check_primary};
