-- See also src/driver/jobs.sql.
-- States: 1 waiting, 2 running, 3 done, 4 failed, 5 cancelled.

-- define now_ms: (TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)
-- define is_in_batch: id IN ($1) AND claim IN ($2)
-- define is_in_claim: place = $1 AND type IN ($2)
-- define is_in_ids: IN ($1)
-- An UPDATE may not read its own table in a subquery, so the result goes into a variable.
-- define read_can_start: SELECT {can_start} INTO @can_start;
-- define if_can_start: @can_start
-- define by_id: FORCE INDEX (PRIMARY)
-- Index entries that InnoDB has not yet purged can make a full scan look faster to the planner.
-- define by_state: FORCE INDEX (by_state)
-- define by_lease: FORCE INDEX (by_lease)
-- define in_order: FORCE INDEX (in_order)
-- define where_ready: FORCE INDEX (by_state) WHERE state = 1 AND place < 4294967296
-- define where_postponed: FORCE INDEX (by_state) WHERE state = 1 AND place = 4294967296
-- define for_update: FOR UPDATE
-- define skip_locked: FOR UPDATE SKIP LOCKED
-- define server_is_read_only: (CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only)
-- On a read-only server the value is invalid, which ends the script. errors.c recognises the error.
-- define fail_unless_primary: SET SESSION sql_safe_updates = IF({server_is_read_only}, 'not the primary', 'OFF');
-- The application's connection may have any character set, and any sql_select_limit. FOR UPDATE locks nothing here. It
-- makes a proxy that sends reads to replicas send this statement to the primary.
-- define select_identity: SELECT CAST(IF({server_is_read_only}, 0, 1) AS BINARY),
--     CAST(CONCAT_WS(',', @@server_id, @@port, CRC32(@@hostname), CRC32(@@datadir)) AS BINARY),
--     CAST(DATABASE() AS BINARY), CAST(@@max_allowed_packet AS BINARY) LIMIT 1 FOR UPDATE

-- name: check_primary
{fail_unless_primary}

-- name: begin_jobs
START TRANSACTION;

-- name: begin_round
START TRANSACTION;

-- name: commit_jobs
-- Checked last, because the server may be demoted while a statement waits.
{fail_unless_primary}
COMMIT;

-- name: identify_database
{select_identity};

-- name: identify_store
{fail_unless_primary}
{select_identity};

-- name: find_cluster
SHOW GLOBAL VARIABLES
 WHERE (Variable_name, Value) IN (('wsrep_on', 'ON'), ('group_replication_single_primary_mode', 'OFF'));

-- name: add_job
-- Strict for this statement alone, because the connection may be the application's. MariaDB reads the first comment,
-- and MySQL the second. query.c makes the receipt from the reply.
/*M! SET STATEMENT sql_mode = 'STRICT_ALL_TABLES' FOR */ INSERT /*+ SET_VAR(sql_mode = 'STRICT_ALL_TABLES') */
  INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, NULL, {new_values});

-- ON DUPLICATE KEY would lock the existing job against its renewals. But IGNORE also hides a truncation, so the row is
-- read back, and a sum that overflows then ends the script. errors.c recognises the error.
-- define add_unless_duplicate: INSERT IGNORE INTO onelock_jobs_v1 ({new_columns})
--     VALUES ($2, IF(length($3), $3, NULL), {new_values});
--     SELECT CAST($1 AS BINARY),
--       CAST(IF(ROW_COUNT() > 0, LAST_INSERT_ID(),
--               (SELECT id FROM onelock_jobs_v1 WHERE type = $2 AND unique_key = $3 LOCK IN SHARE MODE)) AS BINARY),
--       CAST(ROW_COUNT() > 0 AND ~0 + length(LEFT('job truncated', EXISTS (
--                SELECT 1 FROM onelock_jobs_v1
--                 WHERE id = LAST_INSERT_ID() AND NOT (type = $2 AND unique_key = $3 AND length(payload) = $9)))) > 0
--            AS BINARY)
--     LIMIT 1

-- name: add_unique_job
{add_unless_duplicate};

-- name: add_keyed_job
DO LAST_INSERT_ID(0);
{add_unless_duplicate};
REPLACE INTO onelock_job_keys_v1 (job_id, job_key) SELECT LAST_INSERT_ID(), $10 FROM DUAL WHERE LAST_INSERT_ID() > 0;

-- name: lock_job_keys
-- The row with the id 0, which no job has, serves as the lock.
INSERT INTO onelock_job_keys_v1 (job_id, job_key) VALUES (0, '') ON DUPLICATE KEY UPDATE job_id = 0;

-- name: finish_jobs
UPDATE onelock_jobs_v1 {by_id} SET state = 3, due_ms = {now_ms}, unique_key = NULL
 WHERE {is_in_batch} AND state + 0 = 2;
SET @all = ROW_COUNT() = $3;
SELECT 'a' FROM DUAL WHERE @all;
SELECT 'k', id, claim, progress FROM onelock_jobs_v1 {by_id} WHERE @all = 0 AND {is_in_batch};

-- name: claim_jobs
-- The type's row stays locked to the commit, so a pause waits for the claims that began before it.
INSERT IGNORE INTO onelock_job_types_v1 VALUES ($1, 0);
SELECT paused INTO @paused FROM onelock_job_types_v1 WHERE type = $1 LOCK IN SHARE MODE;
-- The cheap check comes first. InnoDB reads even an empty range up to the next live index entry, past all the entries
-- that it has not yet purged. It does not do so for an exact match.
SELECT (SELECT due_ms FROM onelock_jobs_v1 {where_postponed} AND type = $1 ORDER BY due_ms LIMIT 1) <= {now_ms}
  INTO @any_due;
UPDATE (SELECT id FROM onelock_jobs_v1 {where_postponed} AND type = $1 AND due_ms <= {now_ms} AND @any_due = 1
         ORDER BY due_ms LIMIT $7 FOR UPDATE SKIP LOCKED) AS due
       STRAIGHT_JOIN onelock_jobs_v1 AS job {by_id} ON job.id = due.id
   SET postponed = 0;
UPDATE (SELECT id FROM onelock_jobs_v1 {where_ready} AND type = $1 AND @paused = 0
         ORDER BY place, due_ms, id LIMIT $2 FOR UPDATE SKIP LOCKED) AS due
       STRAIGHT_JOIN onelock_jobs_v1 AS job {by_id} ON job.id = due.id
   SET {set_claimed}, worker = RPAD($5, GREATEST(48, length($5)), X'00');

-- name: fetch_jobs
SELECT 'c', {job_columns}, payload FROM onelock_jobs_v1 {by_state} WHERE state = 2 AND {is_in_claim};

-- name: prune_jobs
DELETE job FROM (SELECT id FROM onelock_jobs_v1 {by_state}
                  WHERE state = $2 AND type = $1 AND place = 0 AND due_ms < {now_ms} - $3
                  LIMIT $4 FOR UPDATE SKIP LOCKED) AS aged
       STRAIGHT_JOIN onelock_jobs_v1 AS job {by_id} ON job.id = aged.id;

-- name: pause_type
INSERT INTO onelock_job_types_v1 VALUES ($1, 1) ON DUPLICATE KEY UPDATE paused = 1;

-- MariaDB would scan the whole table for `id IN (SELECT ...)`.
-- define join_chosen: STRAIGHT_JOIN onelock_jobs_v1 AS job {by_id} ON job.id = chosen.id
-- define unblock_next_job: UPDATE ({next_job}) AS chosen {join_chosen} {set_unblocked}

-- name: unblock_jobs
UPDATE ({first_job_of_each_free_key}) AS chosen {join_chosen} {set_unblocked};

-- name: fail_jobs_without_key
UPDATE ({jobs_without_key}) AS chosen {join_chosen} {set_failed};
