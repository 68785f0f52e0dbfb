-- See also src/driver/jobs.sql.
-- States: 1 waiting, 2 running, 3 done, 4 failed, 5 cancelled.

-- define now_ms: (date_part('epoch', statement_timestamp()) * 1000)::bigint
-- define is_in_batch: id = ANY ($1) AND claim = ANY ($2)
-- define is_in_claim: claim = $1
-- define is_in_ids: = ANY ($1)
-- define read_can_start:
-- define if_can_start: {can_start}
-- define by_id:
-- define by_state:
-- define by_lease:
-- define in_order:
-- define where_ready: WHERE state = 1 AND postponed = 0
-- define where_postponed: WHERE state = 1 AND postponed = 1
-- define for_update: FOR UPDATE
-- define skip_locked: FOR UPDATE SKIP LOCKED
-- A queue's statistics are always out of date, and any plan but an index scan reads the whole backlog. So neither the
-- statistics nor the values may change a plan, and each statement is planned once.
-- define force_index_scans: SELECT FROM set_config('enable_seqscan', 'off', true) AS a,
--     set_config('enable_bitmapscan', 'off', true) AS b, set_config('enable_sort', 'off', true) AS c,
--     set_config('jit', 'off', true) AS d, set_config('plan_cache_mode', 'force_generic_plan', true) AS e
-- A replica, or a former primary that is read-only for all clients. A role's or session's own setting does not count.
-- define server_is_read_only: CASE WHEN pg_is_in_recovery() THEN true
--     WHEN current_setting('default_transaction_read_only')::boolean THEN EXISTS (SELECT FROM pg_settings
--     WHERE name = 'default_transaction_read_only' AND source IN ('configuration file', 'command line', 'database'))
--     ELSE false END
-- As check_primary in macros.sql, but a statement of its own.
-- define fail_unless_primary: SELECT FROM CAST(CASE WHEN {server_is_read_only} THEN 'not the primary' END AS integer)
--     AS failure;
-- define select_identity: SELECT (NOT {server_is_read_only})::int,
--     (date_part('epoch', pg_postmaster_start_time()) * 1000000)::bigint, convert_to(current_database(), 'UTF8')

-- name: begin_jobs
BEGIN ISOLATION LEVEL READ COMMITTED;
{force_index_scans};

-- name: begin_round
BEGIN ISOLATION LEVEL READ COMMITTED;
{force_index_scans};

-- name: commit_jobs
COMMIT;

-- name: check_primary
{fail_unless_primary}

-- name: identify_database
{select_identity};

-- name: identify_store
{fail_unless_primary}
{select_identity};

-- name: find_job_schema
-- The first statement fails if the table is missing, and the driver then creates it.
SELECT FROM onelock_jobs_v1 WHERE false;
SELECT relnamespace::regnamespace FROM pg_class WHERE oid = to_regclass('onelock_jobs_v1');

-- name: find_row_schema
SELECT coalesce((SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('onelock_rows_v1')),
                quote_ident(current_schema()));

-- name: advance_ids
-- Logical replication and some restores copy the rows without the sequence. CASE keeps the steps in order, and the lock
-- stops a second client from setting the sequence back.
SELECT FROM (SELECT pg_get_serial_sequence('onelock_jobs_v1', 'id')::regclass AS ids, max(id) AS highest
               FROM onelock_jobs_v1 OFFSET 0) AS found
 WHERE CASE WHEN NOT (has_sequence_privilege(ids, 'UPDATE') AND has_sequence_privilege(ids, 'USAGE, SELECT')) THEN false
            WHEN coalesce(highest, 0) <= coalesce(pg_sequence_last_value(ids), 0) THEN false
            WHEN pg_advisory_xact_lock(1869505902, 0)::text IS NULL THEN false
            WHEN nextval(ids) < highest THEN setval(ids, highest) > 0 END;

-- name: add_job
INSERT INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, NULL, {new_values})
RETURNING $1, id, 1, pg_notify('onelock_jobs_v1', encode($2, 'hex'));

-- name: add_unique_job
INSERT INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, $3, {new_values})
    ON CONFLICT (type, unique_key) WHERE unique_key IS NOT NULL DO NOTHING
RETURNING $1, id, 1, pg_notify('onelock_jobs_v1', encode($2, 'hex'));
SELECT $1, id, 0 FROM onelock_jobs_v1 WHERE type = $2 AND unique_key = $3;

-- name: add_keyed_job
WITH job AS (INSERT INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, NULLIF($3, ''), {new_values})
                 ON CONFLICT (type, unique_key) WHERE unique_key IS NOT NULL DO NOTHING RETURNING id)
INSERT INTO onelock_job_keys_v1 (job_id, job_key) SELECT id, $10 FROM job
    ON CONFLICT (job_id) DO UPDATE SET job_key = excluded.job_key, held_until_ms = 0
RETURNING $1, job_id, 1, pg_notify('onelock_jobs_v1', encode($2, 'hex'));
SELECT $1, id, 0 FROM onelock_jobs_v1 WHERE type = $2 AND unique_key = $3;

-- name: find_job_key_schema
SELECT relnamespace::regnamespace FROM pg_class WHERE oid = to_regclass('onelock_job_keys_v1');

-- name: lock_job_keys
SELECT FROM pg_advisory_xact_lock(1869505903, 0);

-- name: announce_jobs
SELECT FROM pg_notify('onelock_jobs_v1', encode($1, 'hex'));

-- name: listen_for_jobs
LISTEN onelock_jobs_v1;

-- name: finish_jobs
-- A job that is already done under this claim was recorded by a round whose reply was lost.
UPDATE onelock_jobs_v1 SET state = 3, due_ms = {now_ms}, unique_key = NULL
 WHERE id = ANY ($1) AND claim = ANY ($2) AND state + 0 IN (2, 3)
RETURNING 'k', id, claim, progress;

-- name: claim_jobs
-- This lock is held to the commit, so a pause waits for the claims that began before it.
SELECT FROM pg_advisory_xact_lock_shared(1869505901, hashtext(encode($1, 'hex')));
UPDATE onelock_jobs_v1 SET postponed = 0
 WHERE id = ANY (ARRAY(SELECT id FROM onelock_jobs_v1
                        WHERE state = 1 AND postponed = 1 AND type = $1 AND due_ms <= {now_ms}
                        ORDER BY due_ms LIMIT $7 FOR UPDATE SKIP LOCKED));
UPDATE onelock_jobs_v1 SET {set_claimed}, worker = $5
 WHERE id = ANY (ARRAY(SELECT id FROM onelock_jobs_v1
                        WHERE state = 1 AND postponed = 0 AND type = $1
                          AND $1 NOT IN (SELECT type FROM onelock_job_types_v1 WHERE paused = 1)
                        ORDER BY priority DESC, due_ms, id LIMIT $2 FOR UPDATE SKIP LOCKED));

-- name: fetch_jobs
-- This runs after the commit, which has reset the planner's settings.
{force_index_scans};
SELECT 'c', {job_columns}, payload FROM onelock_jobs_v1 WHERE state = 2 AND claim = $1;

-- name: prune_jobs
DELETE FROM onelock_jobs_v1
 WHERE id = ANY (ARRAY(SELECT id FROM onelock_jobs_v1
                        WHERE state > 2 AND type = $1 AND state = $2 AND due_ms < {now_ms} - $3
                        ORDER BY due_ms LIMIT $4 FOR UPDATE SKIP LOCKED));

-- name: pause_type
SELECT FROM pg_advisory_xact_lock(1869505901, hashtext(encode($1, 'hex')));
INSERT INTO onelock_job_types_v1 VALUES ($1, 1) ON CONFLICT (type) DO UPDATE SET paused = 1;

-- define unblock_next_job: UPDATE onelock_jobs_v1 {set_unblocked} AND id = ANY (ARRAY({next_job}))

-- name: unblock_jobs
UPDATE onelock_jobs_v1 {set_unblocked} AND id = ANY (ARRAY({first_job_of_each_free_key}));

-- name: fail_jobs_without_key
UPDATE onelock_jobs_v1 {set_failed} AND id = ANY (ARRAY({jobs_without_key}));
