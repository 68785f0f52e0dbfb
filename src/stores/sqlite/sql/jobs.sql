-- A transaction that writes has the whole database to itself.
-- define NOW_MS CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)
-- Most jobs of a set have its first claim, and that is quicker to compare.
-- define IS_NAMED id IN (SELECT value FROM json_each($1))
--     AND (claim = (SELECT value FROM json_each($2)) OR claim IN (SELECT value FROM json_each($2)))
-- define BY_ID NOT INDEXED
-- define BY_STATE AS job
-- define WHERE_READY INDEXED BY onelock_jobs_v1_ready WHERE state = WAITING AND postponed = 0
-- define WHERE_POSTPONED INDEXED BY onelock_jobs_v1_postponed WHERE state = WAITING AND postponed = 1
-- define IS_IN_CLAIM claim = $1
-- define LOCKING_IT LIMIT 1
-- define SKIPPING_LOCKED OFFSET 0
-- define WORKER_NAME $5
-- define FAIL_UNLESS_PRIMARY /* A file has no replicas. */
-- include ../../../driver/jobs.sql

-- name: begin_jobs
PRAGMA synchronous = FULL;
BEGIN IMMEDIATE;

-- name: begin_round
-- What a power cut undoes here is run again, and it has ended every worker too.
PRAGMA synchronous = NORMAL;
-- Rounds write the same pages again and again, and a checkpoint copies each only once.
PRAGMA wal_autocheckpoint = 8000;
BEGIN IMMEDIATE;

-- name: commit_jobs
COMMIT;

-- name: list_files
PRAGMA database_list;

-- name: list_job_files
-- Number 1 is the temporary database, which is searched first.
SELECT seq, name, file FROM pragma_database_list AS attached
 WHERE EXISTS (SELECT 1 FROM pragma_table_info('onelock_jobs_v1', attached.name)) ORDER BY seq <> 1, seq;

-- name: add_job
INSERT INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, NULL, NEW_VALUES) RETURNING $1, id, 1;

-- name: add_unique_job
INSERT INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, $3, NEW_VALUES)
    ON CONFLICT (type, unique_key) WHERE unique_key IS NOT NULL DO NOTHING RETURNING $1, id, 1;
SELECT $1, id, 0 FROM onelock_jobs_v1 WHERE HAS_THE_KEY;

-- name: finish_jobs
UPDATE onelock_jobs_v1 BY_ID SET FINISHING WHERE IS_NAMED AND state + 0 = RUNNING;
SELECT 'a' WHERE changes() = $3;
SELECT STANDING FROM onelock_jobs_v1 BY_ID WHERE IS_NAMED LIMIT CASE changes() WHEN $3 THEN 0 ELSE -1 END;

-- name: claim_jobs
UPDATE onelock_jobs_v1 SET postponed = 0
 WHERE id IN (SELECT id FROM onelock_jobs_v1 WHERE_POSTPONED AND type = $1 AND due_ms <= NOW_MS
               ORDER BY due_ms LIMIT $7);
-- As a condition, the pause would be tested for each job of the backlog.
UPDATE onelock_jobs_v1 SET CLAIMING
 WHERE id IN (SELECT id FROM onelock_jobs_v1 WHERE_READY AND type = $1
               ORDER BY priority DESC, due_ms, id LIMIT CASE WHEN $1 IN PAUSED_TYPES THEN 0 ELSE $2 END);

-- name: fetch_jobs
FETCHING;

-- name: prune_jobs
DELETE FROM onelock_jobs_v1
 WHERE id IN (SELECT id FROM onelock_jobs_v1
               WHERE state > RUNNING AND type = $1 AND state = $2 AND due_ms < NOW_MS - $3 LIMIT $4);

-- name: pause_type
REPLACE INTO onelock_job_types_v1 VALUES ($1, 1);
