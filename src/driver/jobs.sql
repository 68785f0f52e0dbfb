-- The job statements that all three databases share. Each has its own jobs.sql, with its other statements and with the
-- macros that are not defined here. scripts/cmake/EmbedSql.cmake explains the macros.
-- States: 1 waiting, 2 running, 3 done, 4 failed, 5 cancelled.
-- Statements that have ids say `state + 0`, so that the planner does not choose an index on the state.

-- A job that waits for its key is postponed, and has this added to its due time.
-- define blocked_offset: 4503599627370496
-- define job_columns: id, type, attempts, priority, added_ms, due_ms % {blocked_offset}, error, progress, max_attempts, limit_ms
-- define claim_columns: state, worker, claim, expires_ms - {now_ms}
-- define new_columns: type, unique_key, payload, added_ms, due_ms, postponed, priority, max_attempts, limit_ms
-- define new_values: $4, {now_ms}, {now_ms} + $5, CASE WHEN $5 > 0 THEN 1 ELSE 0 END, $6, $7, $8
-- For claim_jobs. That statement first marks up to $7 postponed jobs that are due as ready. It then reads only ready
-- jobs, so postponed ones cost it nothing. With $6 = 1 it also starts the jobs, except those whose worker once died.
-- define set_claimed: state = 2, claim = $3, expires_ms = {now_ms} + $4,
--     attempts = attempts + CASE WHEN progress < 2 THEN $6 ELSE 0 END,
--     progress = CASE WHEN progress < 2 THEN $6 ELSE 2 END
-- define is_selected: id BETWEEN $3 AND $4 AND type BETWEEN $1 AND $2 AND state + 0 BETWEEN $5 AND $6

-- name: touch_jobs
{fail_unless_primary}
SELECT 1 FROM onelock_jobs_v1, onelock_job_types_v1 WHERE id = 0;

-- name: end_job
UPDATE onelock_jobs_v1
   SET state = $4, claim = $3, attempts = $6, progress = $7, expires_ms = 0,
       due_ms = CASE WHEN $5 < 0 THEN due_ms ELSE {now_ms} + $5 END, postponed = CASE WHEN $5 > 0 THEN 1 ELSE 0 END,
       error = CASE WHEN length($8) > 0 THEN $8 ELSE error END,
       unique_key = CASE WHEN $4 = 1 THEN unique_key END
 WHERE id = $1 AND claim = $2 AND state + 0 = 2 AND ($2 = $3 OR expires_ms <= {now_ms});

-- name: start_jobs
UPDATE onelock_jobs_v1 {by_id}
   SET attempts = attempts + 1 - (progress & 1), progress = progress | 1, expires_ms = {now_ms} + $3
 WHERE {is_in_batch} AND state + 0 = 2
   AND ((progress & 1) = 1 OR type NOT IN (SELECT type FROM onelock_job_types_v1 WHERE paused = 1));

-- name: renew_jobs
UPDATE onelock_jobs_v1 {by_id} SET expires_ms = {now_ms} + $3 WHERE {is_in_batch} AND state + 0 = 2;

-- name: confirm_jobs
SELECT 'k', id, claim, progress FROM onelock_jobs_v1 {by_id} WHERE {is_in_batch};

-- name: find_claimed
SELECT 'j', {job_columns}, '', {claim_columns} FROM onelock_jobs_v1 {by_state}
 WHERE state = 2 AND {is_in_claim};

-- name: find_expiring
-- Locked rows are skipped, because waiting for one would delay every round of every dispatcher.
SELECT 'j', {job_columns}, '', {claim_columns} FROM onelock_jobs_v1 {by_state}
 WHERE state = 2 AND type = $1 AND expires_ms <= {now_ms} + $2 ORDER BY expires_ms LIMIT $3 {skip_locked};

-- name: find_pending
SELECT 'p' FROM (SELECT 1) AS one
 WHERE EXISTS (SELECT 1 FROM onelock_jobs_v1 {by_state} WHERE state = 2 AND type = $1)
    OR $1 NOT IN (SELECT type FROM onelock_job_types_v1 WHERE paused = 1)
       AND (EXISTS (SELECT 1 FROM onelock_jobs_v1 {where_ready} AND type = $1)
            OR EXISTS (SELECT 1 FROM onelock_jobs_v1 {where_postponed} AND type = $1 AND due_ms <= {now_ms})
            OR EXISTS {blocked_jobs});

-- name: find_blocked
SELECT 'b' FROM (SELECT 1) AS one WHERE EXISTS {blocked_jobs};

-- name: find_page
{fail_unless_primary}
SELECT COUNT(*), MAX(id) FROM (SELECT id FROM onelock_jobs_v1 {by_id} WHERE id > $1 ORDER BY id LIMIT $2) AS page;

-- name: count_jobs
{fail_unless_primary}
SELECT type, COUNT(CASE WHEN state = 0 THEN 1 END),
       COUNT(CASE WHEN state = 1 AND due_ms <= {now_ms} THEN 1 END),
       COUNT(CASE WHEN state = 1 AND due_ms > {now_ms} THEN 1 END),
       COUNT(CASE WHEN state = 2 THEN 1 END), COUNT(CASE WHEN state = 3 THEN 1 END),
       COUNT(CASE WHEN state = 4 THEN 1 END), COUNT(CASE WHEN state = 5 THEN 1 END),
       MAX(CASE WHEN state = 1 AND due_ms <= {now_ms} THEN {now_ms} - due_ms ELSE 0 END)
  FROM (SELECT type, state, due_ms % {blocked_offset} AS due_ms FROM onelock_jobs_v1 {by_id} WHERE {is_selected}
        UNION ALL SELECT type, 0, 0 FROM onelock_job_types_v1 WHERE paused = 1) AS jobs
 WHERE type BETWEEN $1 AND $2 GROUP BY type ORDER BY type;

-- name: list_jobs
{fail_unless_primary}
SELECT 'j', {job_columns}, length(payload), {claim_columns} FROM onelock_jobs_v1 {by_id}
 WHERE {is_selected} ORDER BY id LIMIT $7;

-- name: show_job
{fail_unless_primary}
SELECT 'j', {job_columns}, payload, {claim_columns} FROM onelock_jobs_v1 WHERE id = $3 AND type BETWEEN $1 AND $2;

-- name: lock_jobs
SELECT state FROM onelock_jobs_v1 {by_id} WHERE {is_selected} {for_update};

-- name: retry_jobs
-- A job that was cancelled while it ran is not due until that claim expires. By then its handler has been told.
UPDATE onelock_jobs_v1 {by_id}
   SET attempts = CASE WHEN state = 1 THEN attempts ELSE 0 END, state = 1, progress = progress & 2,
       due_ms = CASE WHEN expires_ms > {now_ms} THEN expires_ms ELSE {now_ms} END,
       postponed = CASE WHEN expires_ms > {now_ms} THEN 1 ELSE 0 END
 WHERE {is_selected} AND state + 0 IN (1, 4, 5);

-- name: cancel_jobs
UPDATE onelock_jobs_v1 {by_id} SET state = 5, claim = 0, due_ms = {now_ms}, unique_key = NULL
 WHERE {is_selected} AND state + 0 IN (1, 2);

-- name: purge_jobs
DELETE FROM onelock_jobs_v1 WHERE {is_selected};

-- name: resume_type
DELETE FROM onelock_job_types_v1 WHERE type = $1;
