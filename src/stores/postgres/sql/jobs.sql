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
-- A standby, or a former primary that was made read-only as a whole. One role's or one session's setting is neither.
-- define IS_READ_ONLY CASE WHEN pg_is_in_recovery() THEN true
--     WHEN current_setting('default_transaction_read_only')::boolean THEN EXISTS (SELECT FROM pg_settings
--     WHERE name = 'default_transaction_read_only' AND source IN ('configuration file', 'command line', 'database'))
--     ELSE false END
-- For statements that only read: such a server refuses the others itself. The cast fails, and failure.c knows the words.
-- define FAIL_UNLESS_PRIMARY SELECT FROM CAST(CASE WHEN IS_READ_ONLY THEN 'not the primary' END AS integer) AS refusal;
-- define DATABASE_IDENTITY SELECT (NOT IS_READ_ONLY)::int, (date_part('epoch', pg_postmaster_start_time()) * 1000000)::bigint,
--     convert_to(current_database(), 'UTF8')
-- define RECEIPT $1, id, 1, pg_notify('onelock_jobs_v1', encode($2, 'hex'))
-- include ../../../driver/jobs.sql

-- name: begin_jobs
BEGIN ISOLATION LEVEL READ COMMITTED;
CHOOSE_INDEXES;

-- name: begin_round
BEGIN ISOLATION LEVEL READ COMMITTED;
CHOOSE_INDEXES;

-- name: commit_jobs
COMMIT;

-- name: check_primary
FAIL_UNLESS_PRIMARY

-- name: identify_database
DATABASE_IDENTITY;

-- name: identify_store
FAIL_UNLESS_PRIMARY
DATABASE_IDENTITY;

-- name: find_job_schema
-- The first statement has the table created if it is missing.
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
INSERT INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, NULL, NEW_VALUES) RETURNING RECEIPT;

-- name: add_unique_job
INSERT INTO onelock_jobs_v1 (NEW_COLUMNS) VALUES ($2, $3, NEW_VALUES)
    ON CONFLICT (type, unique_key) WHERE unique_key IS NOT NULL DO NOTHING RETURNING RECEIPT;
SELECT $1, id, 0 FROM onelock_jobs_v1 WHERE HAS_THE_KEY;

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
