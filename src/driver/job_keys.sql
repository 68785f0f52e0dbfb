-- Jobs with a key: the statements that all three databases share. src/jobs/keys.c explains them.
-- "own" is a job's row in onelock_job_keys_v1, and "other" a row with the same key.
-- The tables' statistics are always out of date, so rows are looked up in subqueries, where a join could get a bad plan.

-- define is_blocked: due_ms >= {blocked_offset}
-- define blocked_jobs: (SELECT id, added_ms FROM onelock_jobs_v1 {where_postponed} AND type = $1 AND {is_blocked})
-- MySQL cannot search a range in a dependent subquery, so these two read an index in order and stop at the first row.
-- define key_is_free: (SELECT held_until_ms FROM onelock_job_keys_v1 AS other {by_lease}
--     WHERE other.job_key = own.job_key ORDER BY held_until_ms DESC LIMIT 1) <= {now_ms}
-- define is_oldest_due_job: $1 = (SELECT job_id FROM onelock_job_keys_v1 AS other {in_order}
--     WHERE other.job_key = own.job_key
--     AND (SELECT type = job.type AND (state = 2 OR state = 1 AND due_ms % {blocked_offset} <= {now_ms})
--          FROM onelock_jobs_v1 WHERE id = other.job_id) ORDER BY job_id LIMIT 1)
-- define can_start: EXISTS (SELECT 1 FROM onelock_job_keys_v1 AS own, onelock_jobs_v1 AS job
--     WHERE own.job_id = $1 AND job.id = $1 AND job.claim = $2 AND job.state + 0 = 2
--     AND (own.claim = $2 AND own.held_until_ms > {now_ms} OR {key_is_free} AND {is_oldest_due_job}))
-- define has_key_now: job_id = $1 AND onelock_job_keys_v1.claim = $2 AND held_until_ms > {now_ms}

-- Each database updates the jobs that these three select in its own way.
-- The job after $1 with the same key. The search also ends at a ready job of type $3, so that it does not read a whole
-- backlog.
-- define next_job: SELECT job_id AS id FROM onelock_job_keys_v1 AS other {in_order}
--     WHERE job_key = (SELECT job_key FROM onelock_job_keys_v1 WHERE job_id = $1) AND job_id > $1
--     AND (SELECT state = 1 AND ({is_blocked} OR postponed = 0 AND type = $3)
--          FROM onelock_jobs_v1 WHERE id = other.job_id) ORDER BY job_id LIMIT 1
-- define first_job_of_each_free_key: SELECT id FROM (
--     SELECT MIN(id) AS id, (SELECT job_key FROM onelock_job_keys_v1 WHERE job_id = blocked.id) AS job_key
--     FROM {blocked_jobs} AS blocked GROUP BY 2) AS own WHERE job_key IS NOT NULL AND {key_is_free} LIMIT $2
-- An add outside a transaction writes the job first and then its key, so a new job gets a minute.
-- define jobs_without_key: SELECT id FROM {blocked_jobs} AS blocked WHERE added_ms < {now_ms} - 60000
--     AND (SELECT 1 FROM onelock_job_keys_v1 WHERE job_id = blocked.id) IS NULL LIMIT $2
-- define set_unblocked: SET postponed = 0, due_ms = due_ms - {blocked_offset} WHERE state + 0 = 1 AND {is_blocked}
-- define set_failed: SET state = 4, due_ms = {now_ms}, unique_key = NULL,
--     error = 'its key is missing from the table of job keys' WHERE state + 0 = 1

-- name: touch_job_keys
SELECT 1 FROM onelock_job_keys_v1 WHERE job_id = -1;

-- name: find_job_key
SELECT job_key FROM onelock_job_keys_v1 WHERE job_id = $1;

-- name: take_job_key
{read_can_start}
UPDATE onelock_job_keys_v1 SET claim = $2, held_until_ms = {now_ms} + $3 WHERE job_id = $1 AND {if_can_start};
UPDATE onelock_jobs_v1
   SET state = 1, claim = 0, expires_ms = 0, attempts = attempts - (progress & 1), progress = progress & 2,
       postponed = 1, due_ms = due_ms + {blocked_offset}
 WHERE id = $1 AND claim = $2 AND state + 0 = 2 AND NOT EXISTS (SELECT 1 FROM onelock_job_keys_v1 WHERE {has_key_now});
SELECT 'y', job_id, claim, job_key FROM onelock_job_keys_v1 WHERE job_id = $1 AND claim = $2;

-- name: renew_job_key
UPDATE onelock_job_keys_v1 SET held_until_ms = {now_ms} + $3 WHERE {has_key_now};

-- name: release_job_key
UPDATE onelock_job_keys_v1 SET held_until_ms = 0 WHERE job_id = $1 AND claim = $2;
{unblock_next_job};
DELETE FROM onelock_job_keys_v1
 WHERE job_id = $1 AND held_until_ms = 0 AND EXISTS (SELECT 1 FROM onelock_jobs_v1 WHERE id = $1 AND state + 0 = 3);

-- name: find_unused_job_keys
SELECT job_id, CASE WHEN held_until_ms > {now_ms} THEN 0
                    ELSE COALESCE((SELECT CASE state WHEN 3 THEN 1 ELSE 0 END FROM onelock_jobs_v1 WHERE id = job_id), 1) END
  FROM onelock_job_keys_v1 WHERE job_id > $1 ORDER BY job_id LIMIT $2;

-- name: delete_job_keys
DELETE FROM onelock_job_keys_v1 WHERE job_id {is_in_ids};
