-- name: get_record
SELECT expires_us - {now_us} t, content FROM onelock_results_v1 WHERE {check_primary} AND name = $1;

-- name: put_record
REPLACE INTO onelock_results_v1 VALUES ($1, $2, IF({check_primary}, {now_us} + $3, 0));

-- name: put_record_if_held
-- The lease's row stays locked to the commit, so the next holder finds the record.
START TRANSACTION;
SELECT COUNT(*) INTO @held FROM onelock_leases_v1
 WHERE {check_primary} AND name = $1 AND slot = '' AND owner = $4 AND token = $5 AND expires_us > {now_us} FOR UPDATE;
DELETE FROM onelock_results_v1 WHERE name = $1 AND @held AND $3 = 0;
REPLACE INTO onelock_results_v1 SELECT $1, $2, {now_us} + $3 FROM DUAL WHERE @held AND $3 > 0;
COMMIT;
SELECT @held;

-- name: forget_record
DELETE FROM onelock_results_v1 WHERE {check_primary} AND name = $1 AND expires_us > {now_us};
SELECT ROW_COUNT();

-- name: delete_expired_records
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
DELETE FROM onelock_results_v1 WHERE {check_primary} AND expires_us <= {now_us} ORDER BY expires_us LIMIT $1;
SELECT ROW_COUNT();

-- name: read_clock
SELECT {now_us} t FROM DUAL WHERE {check_primary};
