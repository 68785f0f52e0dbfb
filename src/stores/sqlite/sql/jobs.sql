-- A transaction that writes locks the whole database. See also src/driver/jobs.sql.
-- States: 1 waiting, 2 running, 3 done, 4 failed, 5 cancelled.

-- define now_ms: CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)
-- Most jobs of a batch have the first claim in the list, and comparing with that one is faster.
-- define is_in_batch: id IN (SELECT value FROM json_each($1))
--     AND (claim = (SELECT value FROM json_each($2)) OR claim IN (SELECT value FROM json_each($2)))
-- define is_in_claim: claim = $1
-- define is_in_ids: IN (SELECT value FROM json_each($1))
-- define if_can_start: {can_start}
-- define by_id: NOT INDEXED
-- define where_ready: INDEXED BY onelock_jobs_v1_ready WHERE state = 1 AND postponed = 0
-- define where_postponed: INDEXED BY onelock_jobs_v1_postponed WHERE state = 1 AND postponed = 1
-- SQLite needs none of these.
-- define read_can_start:
-- define by_state:
-- define by_lease:
-- define in_order:
-- define for_update:
-- define skip_locked:
-- define fail_unless_primary:

-- name: begin_jobs
PRAGMA synchronous = FULL;
BEGIN IMMEDIATE;

-- name: begin_round
-- A power failure can undo a round. It also ends every worker, and the jobs run again.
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
INSERT INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, NULL, {new_values}) RETURNING $1, id, 1;

-- name: add_unique_job
INSERT INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, $3, {new_values})
    ON CONFLICT (type, unique_key) WHERE unique_key IS NOT NULL DO NOTHING RETURNING $1, id, 1;
SELECT $1, id, 0 FROM onelock_jobs_v1 WHERE type = $2 AND unique_key = $3;

-- name: add_keyed_job
INSERT INTO onelock_jobs_v1 ({new_columns}) VALUES ($2, CASE WHEN length($3) > 0 THEN $3 END, {new_values})
    ON CONFLICT (type, unique_key) WHERE unique_key IS NOT NULL DO NOTHING RETURNING $1, id, 1;
REPLACE INTO onelock_job_keys_v1 (job_id, job_key) SELECT last_insert_rowid(), $10 WHERE changes() > 0;
SELECT $1, id, 0 FROM onelock_jobs_v1 WHERE type = $2 AND unique_key = $3;

-- name: finish_jobs
UPDATE onelock_jobs_v1 {by_id} SET state = 3, due_ms = {now_ms}, unique_key = NULL
 WHERE {is_in_batch} AND state + 0 = 2;
SELECT 'a' WHERE changes() = $3;
SELECT 'k', id, claim, progress FROM onelock_jobs_v1 {by_id}
 WHERE {is_in_batch} LIMIT CASE changes() WHEN $3 THEN 0 ELSE -1 END;

-- name: claim_jobs
UPDATE onelock_jobs_v1 SET postponed = 0
 WHERE id IN (SELECT id FROM onelock_jobs_v1 {where_postponed} AND type = $1 AND due_ms <= {now_ms}
               ORDER BY due_ms LIMIT $7);
-- The pause is tested in the LIMIT. In the WHERE it would be tested for each job of the backlog.
UPDATE onelock_jobs_v1 SET {set_claimed}, worker = $5
 WHERE id IN (SELECT id FROM onelock_jobs_v1 {where_ready} AND type = $1
               ORDER BY priority DESC, due_ms, id
               LIMIT CASE WHEN $1 IN (SELECT type FROM onelock_job_types_v1 WHERE paused = 1) THEN 0 ELSE $2 END);

-- name: fetch_jobs
SELECT 'c', {job_columns}, payload FROM onelock_jobs_v1 WHERE state = 2 AND claim = $1;

-- name: prune_jobs
DELETE FROM onelock_jobs_v1
 WHERE id IN (SELECT id FROM onelock_jobs_v1
               WHERE state > 2 AND type = $1 AND state = $2 AND due_ms < {now_ms} - $3 LIMIT $4);

-- name: pause_type
REPLACE INTO onelock_job_types_v1 VALUES ($1, 1);

-- define unblock_next_job: UPDATE onelock_jobs_v1 {set_unblocked} AND id IN ({next_job})

-- name: unblock_jobs
UPDATE onelock_jobs_v1 {set_unblocked} AND id IN ({first_job_of_each_free_key});

-- name: fail_jobs_without_key
UPDATE onelock_jobs_v1 {set_failed} AND id IN ({jobs_without_key});
