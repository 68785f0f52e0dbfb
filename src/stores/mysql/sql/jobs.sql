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
-- include ../../../jobs/jobs.sql

-- name: begin_jobs
START TRANSACTION;

-- name: begin_round
START TRANSACTION;

-- name: add_job
INSERT IGNORE INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, IF(length($3) > 0, $3, NULL), NEW_VALUES);
SELECT $1, LAST_INSERT_ID(), 1 FROM DUAL WHERE ROW_COUNT() > 0;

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
