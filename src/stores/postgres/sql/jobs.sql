-- define NOW_MS (date_part('epoch', statement_timestamp()) * 1000)::bigint
-- define IS_NAMED id = ANY ($1) AND claim = ANY ($2)
-- define BY_ID AS job
-- define BY_STATE AS job
-- define WHERE_READY WHERE state = WAITING AND postponed = 0
-- define WHERE_POSTPONED WHERE state = WAITING AND postponed = 1
-- define IS_IN_CLAIM claim = $1
-- define LOCKING_IT FOR UPDATE
-- define SKIPPING_LOCKED FOR UPDATE SKIP LOCKED
-- define SWITCH_KEY 1869505901, hashtext(encode($1, 'hex'))
-- define WORKER_NAME $5
-- A queue's statistics are always out of date, and any plan but an index's order reads the whole backlog. So neither
-- they nor the values may change a plan, and each is made once.
-- define CHOOSE_INDEXES SELECT FROM set_config('enable_seqscan', 'off', true) AS a,
--     set_config('enable_bitmapscan', 'off', true) AS b, set_config('enable_sort', 'off', true) AS c,
--     set_config('jit', 'off', true) AS d, set_config('plan_cache_mode', 'force_generic_plan', true) AS e
-- include ../../../jobs/jobs.sql

-- name: begin_jobs
BEGIN ISOLATION LEVEL READ COMMITTED;
CHOOSE_INDEXES;

-- name: begin_round
BEGIN ISOLATION LEVEL READ COMMITTED;
CHOOSE_INDEXES;

-- name: add_job
INSERT INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, NULLIF($3, ''), NEW_VALUES)
    ON CONFLICT DO NOTHING RETURNING $1, id, 1;

-- name: announce_jobs
SELECT FROM pg_notify('onelock_jobs_v1', encode($1, 'hex'));

-- name: listen_for_jobs
LISTEN onelock_jobs_v1;

-- name: finish_jobs
-- One that is done under this claim was recorded by a round whose reply was lost.
UPDATE onelock_jobs_v1 SET FINISHING WHERE IS_NAMED AND state + 0 IN (RUNNING, DONE) RETURNING STANDING;

-- name: claim_jobs
-- Held to the commit, so a pause waits for the claims that missed it.
SELECT FROM pg_advisory_xact_lock_shared(SWITCH_KEY);
UPDATE onelock_jobs_v1 SET postponed = 0
 WHERE id = ANY (ARRAY(SELECT id FROM onelock_jobs_v1 WHERE_POSTPONED AND type = $1 AND due_ms <= NOW_MS
                        ORDER BY due_ms LIMIT $7 FOR UPDATE SKIP LOCKED));
UPDATE onelock_jobs_v1 SET CLAIMING
 WHERE id = ANY (ARRAY(SELECT id FROM onelock_jobs_v1 WHERE_READY AND type = $1 AND $1 NOT IN PAUSED_TYPES
                        ORDER BY priority DESC, due_ms, id LIMIT $2 FOR UPDATE SKIP LOCKED));

-- name: fetch_jobs
-- It follows the commit, which ends the settings.
CHOOSE_INDEXES;
FETCHING;

-- name: prune_jobs
DELETE FROM onelock_jobs_v1
 WHERE id = ANY (ARRAY(SELECT id FROM onelock_jobs_v1
                        WHERE state > RUNNING AND type = $1 AND state = $2 AND due_ms < NOW_MS - $3
                        ORDER BY due_ms LIMIT $4 FOR UPDATE SKIP LOCKED));

-- name: pause_type
SELECT FROM pg_advisory_xact_lock(SWITCH_KEY);
INSERT INTO onelock_job_types_v1 VALUES ($1, 1) ON CONFLICT (type) DO UPDATE SET paused = 1;
