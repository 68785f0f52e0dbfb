-- define NOW_MS (TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)
-- define IS_NAMED id IN ($1) AND claim IN ($2)
-- define BY_ID FORCE INDEX (PRIMARY)
-- Entries that await their purge can make the whole table seem quicker to read.
-- define BY_STATE FORCE INDEX (by_state)
-- define WHERE_READY BY_STATE WHERE state = WAITING AND place < 4294967296
-- define WHERE_POSTPONED BY_STATE WHERE state = WAITING AND place = 4294967296
-- define IS_IN_CLAIM place = $1 AND type IN ($2)
-- define LOCKING_IT FOR UPDATE
-- define SKIPPING_LOCKED FOR UPDATE SKIP LOCKED
-- define WORKER_NAME RPAD($5, GREATEST(48, length($5)), X'00')
-- read_only does not bind every account. From MariaDB 12 it is a word.
-- define IS_READ_ONLY (CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only)
-- On any other server the value is invalid, which ends the script. failure.c knows the words.
-- define FAIL_UNLESS_PRIMARY SET SESSION sql_safe_updates = IF(IS_READ_ONLY, 'not the primary', 'OFF');
-- The application's connection may have any character set, and any sql_select_limit. FOR UPDATE locks nothing, but has
-- a proxy that sends reads to replicas send this to the primary.
-- define DATABASE_IDENTITY SELECT CAST(IF(IS_READ_ONLY, 0, 1) AS BINARY),
--     CAST(CONCAT_WS(',', @@server_id, @@port, CRC32(@@hostname), CRC32(@@datadir)) AS BINARY),
--     CAST(DATABASE() AS BINARY), CAST(@@max_allowed_packet AS BINARY) LIMIT 1 FOR UPDATE
-- define WAS_TRUNCATED EXISTS (SELECT 1 FROM onelock_jobs_v1
--     WHERE id = LAST_INSERT_ID() AND NOT (HAS_THE_KEY AND length(payload) = $9))
-- include ../../../driver/jobs.sql

-- name: check_primary
FAIL_UNLESS_PRIMARY

-- name: begin_jobs
START TRANSACTION;

-- name: begin_round
START TRANSACTION;

-- name: commit_jobs
-- Checked last, because the server may be demoted while a statement waits.
FAIL_UNLESS_PRIMARY
COMMIT;

-- name: identify_database
DATABASE_IDENTITY;

-- name: identify_store
FAIL_UNLESS_PRIMARY
DATABASE_IDENTITY;

-- name: find_cluster
SHOW GLOBAL VARIABLES WHERE (Variable_name, Value) IN (('wsrep_on', 'ON'), ('group_replication_single_primary_mode', 'OFF'));

-- name: add_job
-- Strict for this statement alone, because the connection may be the application's. MariaDB reads the first comment,
-- and MySQL the second. exchange.c makes the receipt from the reply.
/*M! SET STATEMENT sql_mode = 'STRICT_ALL_TABLES' FOR */ INSERT /*+ SET_VAR(sql_mode = 'STRICT_ALL_TABLES') */
  INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, NULL, NEW_VALUES);

-- name: add_unique_job
-- ON DUPLICATE KEY would lock the existing job against its renewals. But IGNORE also hides a truncation, so the row is
-- read back, and a sum that overflows then ends the script. failure.c knows the words.
INSERT IGNORE INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, $3, NEW_VALUES);
SELECT CAST($1 AS BINARY),
       CAST(IF(ROW_COUNT() > 0, LAST_INSERT_ID(),
               (SELECT id FROM onelock_jobs_v1 WHERE HAS_THE_KEY LOCK IN SHARE MODE)) AS BINARY),
       CAST(ROW_COUNT() > 0 AND ~0 + length(LEFT('job truncated', WAS_TRUNCATED)) > 0 AS BINARY)
 LIMIT 1;

-- name: finish_jobs
UPDATE onelock_jobs_v1 BY_ID SET FINISHING WHERE IS_NAMED AND state + 0 = RUNNING;
SET @all = ROW_COUNT() = $3;
SELECT 'a' FROM DUAL WHERE @all;
SELECT STANDING FROM onelock_jobs_v1 BY_ID WHERE @all = 0 AND IS_NAMED;

-- name: claim_jobs
-- The type's row stays locked to the commit, so a pause waits for the claims that missed it.
INSERT IGNORE INTO onelock_job_types_v1 VALUES ($1, 0);
SELECT paused INTO @paused FROM onelock_job_types_v1 WHERE type = $1 LOCK IN SHARE MODE;
-- Even an empty range is read up to the next live entry, past all that await their purge. An exact match is not.
SELECT (SELECT due_ms FROM onelock_jobs_v1 WHERE_POSTPONED AND type = $1 ORDER BY due_ms LIMIT 1) <= NOW_MS
  INTO @any_due;
UPDATE (SELECT id FROM onelock_jobs_v1 WHERE_POSTPONED AND type = $1 AND due_ms <= NOW_MS AND @any_due = 1
         ORDER BY due_ms LIMIT $7 FOR UPDATE SKIP LOCKED) AS due
       STRAIGHT_JOIN onelock_jobs_v1 AS job BY_ID ON job.id = due.id
   SET postponed = 0;
UPDATE (SELECT id FROM onelock_jobs_v1 WHERE_READY AND type = $1 AND @paused = 0
         ORDER BY place, due_ms, id LIMIT $2 FOR UPDATE SKIP LOCKED) AS due
       STRAIGHT_JOIN onelock_jobs_v1 AS job BY_ID ON job.id = due.id
   SET CLAIMING;

-- name: fetch_jobs
FETCHING;

-- name: prune_jobs
DELETE job FROM (SELECT id FROM onelock_jobs_v1 BY_STATE
                  WHERE state = $2 AND type = $1 AND place = 0 AND due_ms < NOW_MS - $3
                  LIMIT $4 FOR UPDATE SKIP LOCKED) AS aged
       STRAIGHT_JOIN onelock_jobs_v1 AS job BY_ID ON job.id = aged.id;

-- name: pause_type
INSERT INTO onelock_job_types_v1 VALUES ($1, 1) ON DUPLICATE KEY UPDATE paused = 1;
