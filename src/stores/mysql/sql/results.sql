-- include primary.sql
-- define NOW_US TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', UTC_TIMESTAMP(6))

-- name: get_result
SELECT expires_us - NOW_US t, content FROM onelock_results_v1 WHERE CHECK_PRIMARY AND name = $1;

-- name: put_result
REPLACE INTO onelock_results_v1 VALUES ($1, $2, IF(CHECK_PRIMARY, NOW_US + $3, 0));

-- name: put_result_if_held
-- The lease's row stays locked to the commit, so a successor finds the result.
START TRANSACTION;
SELECT COUNT(*) INTO @held FROM onelock_leases_v1
 WHERE CHECK_PRIMARY AND name = $1 AND slot = '' AND owner = $4 AND token = $5 AND expires_us > NOW_US FOR UPDATE;
DELETE FROM onelock_results_v1 WHERE name = $1 AND @held AND $3 = 0;
REPLACE INTO onelock_results_v1 SELECT $1, $2, NOW_US + $3 FROM DUAL WHERE @held AND $3 > 0;
COMMIT;
SELECT @held;

-- name: forget_result
DELETE FROM onelock_results_v1 WHERE CHECK_PRIMARY AND name = $1 AND expires_us > NOW_US;
SELECT ROW_COUNT();

-- name: sweep_results
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
DELETE FROM onelock_results_v1 WHERE CHECK_PRIMARY AND expires_us <= NOW_US ORDER BY expires_us LIMIT $1;
SELECT ROW_COUNT();
