-- name: create_jobs
-- Times are milliseconds since 1970.
-- Pages are small, because a round changes a few bytes of many pages, and each page is written whole.
PRAGMA page_size = 2048;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS onelock_jobs_v1 (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    -- 1: waiting; 2: claimed or running; 3: done; 4: failed; 5: cancelled
    state        SMALLINT NOT NULL DEFAULT 1,
    -- 1 if this claim's attempt has started; plus 2 if the worker of an earlier attempt died.
    progress     SMALLINT NOT NULL DEFAULT 0,
    -- 1 from when it is given a delay until a dispatcher finds that it is due.
    postponed    SMALLINT NOT NULL,
    priority     INTEGER NOT NULL,
    attempts     INTEGER NOT NULL DEFAULT 0,
    max_attempts INTEGER NOT NULL,
    -- For a job with a key: -1 minus its time limit.
    limit_ms     BIGINT NOT NULL,
    added_ms     BIGINT NOT NULL,
    -- For a finished job, when it ended.
    due_ms       BIGINT NOT NULL,
    claim        BIGINT NOT NULL DEFAULT 0,
    expires_ms   BIGINT NOT NULL DEFAULT 0,
    type         BLOB NOT NULL,
    -- NULL once the job has finished.
    unique_key   BLOB,
    -- NULs until the first claim, which then seldom needs more space on the page.
    worker       BLOB NOT NULL DEFAULT (zeroblob(32)),
    error        BLOB,
    payload      BLOB NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS onelock_jobs_v1_unique ON onelock_jobs_v1 (type, unique_key)
    WHERE unique_key IS NOT NULL;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_ready ON onelock_jobs_v1 (type, priority DESC, due_ms)
    WHERE state = 1 AND postponed = 0;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_postponed ON onelock_jobs_v1 (type, due_ms) WHERE state = 1 AND postponed = 1;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_running ON onelock_jobs_v1 (claim) WHERE state = 2;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_finished ON onelock_jobs_v1 (type, state, due_ms) WHERE state > 2;
CREATE TABLE IF NOT EXISTS onelock_job_types_v1 (type BLOB PRIMARY KEY, paused SMALLINT NOT NULL);
CREATE TABLE IF NOT EXISTS onelock_job_keys_v1 (
    job_id        INTEGER PRIMARY KEY,
    job_key       BLOB NOT NULL,
    -- The job's claim that has the key, and the end of that lease.
    claim         BIGINT NOT NULL DEFAULT 0,
    held_until_ms BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS onelock_job_keys_v1_order ON onelock_job_keys_v1 (job_key, job_id);
CREATE INDEX IF NOT EXISTS onelock_job_keys_v1_held ON onelock_job_keys_v1 (job_key, held_until_ms);
COMMIT;
