-- The statements that all three databases share. Each includes this after defining the words in capitals that are
-- neither SQL nor defined here. Statements on known ids say `state + 0`, which no planner takes for a reason to use
-- another index.
-- define WAITING 1
-- define RUNNING 2
-- define DONE 3
-- define FAILED 4
-- define CANCELLED 5
-- define BEFORE_PAYLOAD id, type, attempts, priority, added_ms, due_ms, error, progress, max_attempts, limit_ms
-- define AFTER_PAYLOAD state, worker, claim, expires_ms - NOW_MS
-- define STANDING 'k', id, claim, progress
-- define FETCHING SELECT 'c', BEFORE_PAYLOAD, payload FROM onelock_jobs_v1 BY_STATE
--     WHERE state = RUNNING AND IS_IN_CLAIM
-- define FINISHING state = DONE, due_ms = NOW_MS, unique_key = NULL
-- define IS_THE_JOB id = $3 AND type BETWEEN $1 AND $2
-- A claim looks only at ready jobs, so that postponed ones cost it nothing. First it readies up to $7 that are due.
-- With $6 = 1 a claim is a start too, unless an earlier attempt ended with its worker.
-- define CLAIMING state = RUNNING, claim = $3, expires_ms = NOW_MS + $4, worker = WORKER_NAME,
--     attempts = attempts + CASE WHEN progress < 2 THEN $6 ELSE 0 END, progress = CASE WHEN progress < 2 THEN $6 ELSE 2 END
-- define NEW_COLUMNS type, unique_key, payload, added_ms, due_ms, postponed, priority, max_attempts, limit_ms
-- define NEW_VALUES $4, NOW_MS, NOW_MS + $5, CASE WHEN $5 > 0 THEN 1 ELSE 0 END, $6, $7, $8
-- define HAS_THE_KEY type = $2 AND unique_key = $3
-- define PAUSED_TYPES (SELECT type FROM onelock_job_types_v1 WHERE paused = 1)

-- name: touch_jobs
FAIL_UNLESS_PRIMARY
SELECT 1 FROM onelock_jobs_v1, onelock_job_types_v1 WHERE id = 0;

-- name: end_job
UPDATE onelock_jobs_v1
   SET state = $4, claim = $3, attempts = $6, progress = $7, expires_ms = 0,
       due_ms = CASE WHEN $5 < 0 THEN due_ms ELSE NOW_MS + $5 END, postponed = CASE WHEN $5 > 0 THEN 1 ELSE 0 END,
       error = CASE WHEN length($8) > 0 THEN $8 ELSE error END,
       unique_key = CASE WHEN $4 = WAITING THEN unique_key END
 WHERE id = $1 AND claim = $2 AND state + 0 = RUNNING AND ($2 = $3 OR expires_ms <= NOW_MS);

-- name: start_jobs
UPDATE onelock_jobs_v1 BY_ID
   SET attempts = attempts + 1 - (progress & 1), progress = progress | 1, expires_ms = NOW_MS + $3
 WHERE IS_NAMED AND state + 0 = RUNNING AND ((progress & 1) = 1 OR type NOT IN PAUSED_TYPES);

-- name: renew_jobs
UPDATE onelock_jobs_v1 BY_ID SET expires_ms = NOW_MS + $3 WHERE IS_NAMED AND state + 0 = RUNNING;

-- name: confirm_jobs
SELECT STANDING FROM onelock_jobs_v1 BY_ID WHERE IS_NAMED;

-- name: find_claimed
SELECT 'j', BEFORE_PAYLOAD, '', AFTER_PAYLOAD FROM onelock_jobs_v1 BY_STATE WHERE state = RUNNING AND IS_IN_CLAIM;

-- name: find_lapsed
-- The end of one that stays locked would hold up every round of every dispatcher.
SELECT 'j', BEFORE_PAYLOAD, '', AFTER_PAYLOAD FROM onelock_jobs_v1 BY_STATE
 WHERE state = RUNNING AND type = $1 AND expires_ms <= NOW_MS + $2 ORDER BY expires_ms LIMIT $3 SKIPPING_LOCKED;

-- name: find_pending
SELECT 'p' FROM (SELECT 1) AS one
 WHERE EXISTS (SELECT 1 FROM onelock_jobs_v1 BY_STATE WHERE state = RUNNING AND type = $1)
    OR $1 NOT IN PAUSED_TYPES
       AND (EXISTS (SELECT 1 FROM onelock_jobs_v1 WHERE_READY AND type = $1)
            OR EXISTS (SELECT 1 FROM onelock_jobs_v1 WHERE_POSTPONED AND type = $1 AND due_ms <= NOW_MS));

-- name: count_jobs
FAIL_UNLESS_PRIMARY
SELECT type, COUNT(CASE WHEN state = 0 THEN 1 END),
       COUNT(CASE WHEN state = WAITING AND due_ms <= NOW_MS THEN 1 END),
       COUNT(CASE WHEN state = WAITING AND due_ms > NOW_MS THEN 1 END),
       COUNT(CASE WHEN state = RUNNING THEN 1 END), COUNT(CASE WHEN state = DONE THEN 1 END),
       COUNT(CASE WHEN state = FAILED THEN 1 END), COUNT(CASE WHEN state = CANCELLED THEN 1 END),
       MAX(CASE WHEN state = WAITING AND due_ms <= NOW_MS THEN NOW_MS - due_ms ELSE 0 END)
  FROM (SELECT type, state, due_ms FROM onelock_jobs_v1
        UNION ALL SELECT type, 0, 0 FROM onelock_job_types_v1 WHERE paused = 1) AS jobs
 WHERE type BETWEEN $1 AND $2 GROUP BY type ORDER BY type;

-- name: list_jobs
FAIL_UNLESS_PRIMARY
SELECT 'j', BEFORE_PAYLOAD, length(payload), AFTER_PAYLOAD FROM onelock_jobs_v1 BY_ID
 WHERE id > $3 AND type BETWEEN $1 AND $2 AND $4 IN (0, state) ORDER BY id LIMIT $5;

-- name: show_job
FAIL_UNLESS_PRIMARY
SELECT 'j', BEFORE_PAYLOAD, payload, AFTER_PAYLOAD FROM onelock_jobs_v1 WHERE IS_THE_JOB;

-- name: lock_job
SELECT state FROM onelock_jobs_v1 WHERE IS_THE_JOB LOCKING_IT;

-- name: retry_job
-- One that was cancelled as it ran waits out that claim, so that its handler has been told.
UPDATE onelock_jobs_v1
   SET attempts = CASE WHEN state = WAITING THEN attempts ELSE 0 END, state = WAITING, progress = progress & 2,
       due_ms = CASE WHEN expires_ms > NOW_MS THEN expires_ms ELSE NOW_MS END,
       postponed = CASE WHEN expires_ms > NOW_MS THEN 1 ELSE 0 END
 WHERE IS_THE_JOB AND state IN (WAITING, FAILED, CANCELLED);

-- name: cancel_job
UPDATE onelock_jobs_v1 SET state = CANCELLED, claim = 0, due_ms = NOW_MS, unique_key = NULL
 WHERE IS_THE_JOB AND state IN (WAITING, RUNNING);

-- name: resume_type
DELETE FROM onelock_job_types_v1 WHERE type = $1;
