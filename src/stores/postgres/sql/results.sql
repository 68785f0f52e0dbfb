-- include primary.sql
-- define NOW_US (date_part('epoch', clock_timestamp()) * 1000000)::bigint
-- define REPLACING ON CONFLICT (name) DO UPDATE SET content = excluded.content, expires_us = excluded.expires_us

-- name: get_result
SELECT expires_us - NOW_US, content FROM onelock_results_v1 WHERE name = $1 AND CHECK_WRITABLE;

-- name: put_result
INSERT INTO onelock_results_v1 VALUES ($1, $2, NOW_US + $3) REPLACING;

-- name: put_result_if_held
-- The lease's row stays locked to the commit, so a successor finds the result.
WITH hold AS (SELECT FROM onelock_leases_v1
               WHERE name = $1 AND slot = '' AND owner = $4 AND token = $5 AND expires_us > NOW_US FOR SHARE),
     gone AS (DELETE FROM onelock_results_v1 USING hold WHERE name = $1 AND $3 = 0),
     put AS (INSERT INTO onelock_results_v1 SELECT $1, $2, NOW_US + $3 FROM hold WHERE $3 > 0 REPLACING)
SELECT count(*) FROM hold;

-- name: forget_result
DELETE FROM onelock_results_v1 WHERE name = $1 RETURNING (expires_us > NOW_US)::int;

-- name: sweep_results
WITH gone AS (DELETE FROM onelock_results_v1
               WHERE name = ANY (ARRAY(SELECT name FROM onelock_results_v1 WHERE expires_us <= (SELECT NOW_US)
                                        ORDER BY expires_us LIMIT $1 FOR UPDATE SKIP LOCKED))
              RETURNING 1)
SELECT count(*) FROM gone;
